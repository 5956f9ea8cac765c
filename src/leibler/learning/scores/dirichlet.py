"""Bayesian Dirichlet scores: the marginal likelihood of counts under a Dirichlet prior.

The formula is that of Heckerman, Geiger and Chickering (1995). The scores differ only in the prior
count that they give each cell of the table.
"""

import numpy as np
from scipy.special import gammaln

from leibler.core.arrays import Floats
from leibler.learning.scores.base import BatchScore, CountTables
from leibler.learning.scores.scoring import Scoring


class _BayesianDirichlet(BatchScore):
    takes = "discrete"

    def cell_prior(self, tables: CountTables, prior: float) -> Floats:
        """The prior count of each cell in each family's table: (families,)."""
        raise NotImplementedError

    def of_tables(self, tables: CountTables, scoring: Scoring) -> Floats:
        slices = np.diff(tables.starts, append=tables.counts.shape[-1])
        cell_prior = self.cell_prior(tables, scoring.prior).repeat(slices)
        row_prior = tables.states * cell_prior
        cells = gammaln(tables.counts + cell_prior) - gammaln(cell_prior)
        rows = gammaln(tables.totals + row_prior) - gammaln(row_prior)
        return tables.by_family((cells.sum(1) - rows).sum(0))


class BDeu(_BayesianDirichlet):
    """The prior sample size is shared evenly among all cells (Buntine, 1991)."""

    name = "bdeu"
    aliases = ("bde",)
    needs_prior = True

    def cell_prior(self, tables: CountTables, prior: float) -> Floats:
        return prior / (tables.states * tables.configurations)


class BDs(_BayesianDirichlet):
    """The prior sample size is shared among the configurations that occur (Scutari, 2016)."""

    name = "bds"
    needs_prior = True

    def cell_prior(self, tables: CountTables, prior: float) -> Floats:
        occurring = tables.by_family(np.count_nonzero(tables.totals, axis=0))
        return prior / (tables.states * occurring)


class K2(_BayesianDirichlet):
    """Each cell has a prior count of 1 (Cooper and Herskovits, 1992)."""

    name = "k2"

    def cell_prior(self, tables: CountTables, prior: float) -> Floats:
        return np.ones(len(tables.starts))
