"""BGe: the marginal likelihood of a Gaussian network under a normal-Wishart prior.

The score is Geiger and Heckerman's (2002), as corrected by Kuipers, Moffa and Heckerman (2014).
The prior's mean is the data's, and for p columns it has p + 2 degrees of freedom. The posterior
scale matrix is then the centred sums of products plus a ridge. A family's term is a ratio of two
of its determinants, with the node and without, and that ratio is a residual sum of squares.
"""

import math

import numpy as np
from scipy.special import gammaln

from leibler.core.arrays import Floats, Scope
from leibler.data.statistics.cross_products import CrossProducts, stepwise_residuals
from leibler.learning.scores.base import BatchScore
from leibler.learning.scores.scoring import Scoring


class BGe(BatchScore):
    """The Bayesian Gaussian equivalent score. The prior sample size is that of the mean."""

    name = "bge"
    takes = "continuous"
    needs_prior = True

    def of_cross_products(self, sums: CrossProducts, columns: Scope, scoring: Scoring) -> Floats:
        count = scoring.statistics.count
        prior = scoring.prior
        ridge = prior / (prior + 1)
        scale = _scale_in_prior_units(columns, scoring)
        fits = stepwise_residuals(sums, ridge / scale**2, bayesian=True)

        # The sums are of standardised columns, so each determinant gets its parents' scales back.
        node = sums.products.shape[1] - 1
        log_variance = 2 * np.log(scale)
        of_parents = log_variance[:node]
        changes = np.concatenate([[0], -of_parents, log_variance[node + 1 :]])
        log_determinant = fits.log_determinant + of_parents.sum() + changes

        shape = (3 + fits.n_regressors) / 2
        constant = math.log(prior / (prior + count)) - count * math.log(math.pi)
        return np.asarray(
            0.5 * (constant - log_determinant)
            + gammaln(count / 2 + shape)
            - gammaln(shape)
            + (shape + fits.n_regressors / 2) * math.log(ridge)
            - (count / 2 + shape) * np.log(fits.sum_of_squares)
            - shape * log_variance[node]
        )


def _scale_in_prior_units(columns: Scope, scoring: Scoring) -> Floats:
    """Each column's sd, in the units in which the prior expects an sd of 1."""
    if not scoring.raw_prior:
        return np.ones(len(columns))
    return np.array([scoring.scale(column) for column in columns])
