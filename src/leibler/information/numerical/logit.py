"""A multinomial logit for very many rows and perhaps a thousand coefficients.

Newton's method would cost the square of that number in every row. L-BFGS (Liu and Nocedal 1989)
needs only gradients, and few of them in coordinates where the curvature starts as the identity.
"""

import numpy as np

from leibler.core.arrays import Floats, Ints

_MOST_STEPS = 300
_NO_GAIN = 1e-7
"""In the mean log likelihood, at one step."""
_COLLINEAR = 1e-12
"""A combination of the standardised terms that has less variance gets no weight."""
_CACHED_ROWS = 2048


def fit_logit(terms: Floats, response: Ints, states: int) -> tuple[Floats, Floats]:
    """From (terms, rows), the intercepts and the weights as `Logistic` has them."""
    centre = terms.mean(1)
    centred = terms - centre[:, None]
    whitening = _whitening(centred, centre)
    design = np.vstack([np.ones(len(response)), whitening @ centred])
    coefficients = _maximise(design, response, states)
    against_first = coefficients[1:] - coefficients[0]
    weights = against_first[:, 1:] @ whitening
    return against_first[:, 0] - weights @ centre, weights.T


def _whitening(centred: Floats, centre: Floats) -> Floats:
    """(combinations, terms), which are uncorrelated and have an sd of 1."""
    covariance = centred @ centred.T / centred.shape[1]
    sd = np.sqrt(covariance.diagonal())
    scale = np.where(sd > 1e-14 * np.abs(centre), sd, np.inf)  # A constant gets no weight.
    variances, directions = np.linalg.eigh(covariance / np.outer(scale, scale))
    kept = variances > _COLLINEAR
    return np.asarray((directions[:, kept] / np.sqrt(variances[kept])).T / scale)


def _maximise(design: Floats, response: Ints, states: int) -> Floats:
    """(states, rows of the design), whose first row is constant."""
    from scipy.optimize import minimize

    count = len(response)
    shares = (np.bincount(response, minlength=states) + 0.5) / count
    scale = 1 / np.sqrt(shares)[:, None]
    observed = np.array([np.bincount(response, row, states) for row in design]).T
    start = np.zeros(observed.shape)
    start[:, 0] = np.log(shares)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        coefficients = start + scale * scaled.reshape(start.shape)
        total = -np.vdot(coefficients, observed)
        gradient = -observed
        for at in range(0, count, _CACHED_ROWS):
            part = design[:, at : at + _CACHED_ROWS]
            logits = coefficients @ part
            highest = logits.max(0)
            odds = np.exp(logits - highest)
            sums = odds.sum(0)
            total += (highest + np.log(sums)).sum()
            gradient += odds @ (part / sums).T
        return float(total / count), (scale * gradient / count).ravel()

    options = {"maxiter": _MOST_STEPS, "ftol": _NO_GAIN}
    found = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(start + scale * found.x.reshape(start.shape))
