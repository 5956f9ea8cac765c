"""Testing one independence on a user's table."""

from typing import NamedTuple

from leibler.core.arguments import Names, conditions
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.data import Data
from leibler.data.columns.typed import States, as_dataset, column_names
from leibler.data.statistics import Statistics
from leibler.learning.independence.tester import Tester


class IndependenceTest(NamedTuple):
    """The outcome of `independence_test`."""

    statistic: float
    df: int
    pvalue: float
    test: str
    rows: int
    """The number that had all the columns involved."""


def independence_test(
    data: Data,
    x: str,
    y: str,
    given: Names = (),
    *,
    test: str | None = None,
    states: States = None,
    discrete: Names = (),
    continuous: Names = (),
    memory_limit: float | None = None,
) -> IndependenceTest:
    """Test whether x and y are independent given some other columns, on the rows that have them all.

    Args:
        data: A frame or a path. `states`, `discrete` and `continuous` type it, as in `fit`.
        test: For discrete columns `"g2"` (the default) or `"chi2"`, with `"-adf"` appended to count only
            the degrees of freedom that occur. For continuous ones `"cor"` (the default; its statistic is the
            partial correlation), `"fisher-z"` or `"mi-g"` (the Gaussian likelihood ratio).
            For a mix, the likelihood ratio `"lr"`: of a normal
            regression if x or y is continuous, and else of a logistic one, apart in each discrete configuration.
    """
    names = column_names([x, y], conditions(given))
    if len(set(names)) < len(names):
        raise InputError(f"x, y and given must be different columns, not {listing(names)}")
    table = as_dataset(
        data, names, states=states, discrete=discrete, continuous=continuous, in_memory=True
    )
    if table.missing():
        table = table.complete_rows()
    if not table.n_rows:
        raise InputError(f"no row has values for all of {listing(names)}")
    tester = Tester(Statistics(table, Budget(memory_limit)), test, searching=False)
    statistic, df, pvalue = (float(each[0]) for each in tester(0, [1], tuple(range(2, len(names)))))
    return IndependenceTest(statistic, int(df), pvalue, tester.name, table.n_rows)
