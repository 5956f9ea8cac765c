"""Conditioning and moments for conditional linear Gaussian nodes."""
