"""The measures of networks that have no closed form, by sampling and quadrature."""
