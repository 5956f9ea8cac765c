"""A test of independence that is written outside the package."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import chi2

import leibler as lb
from tests.generators import coin, copy_of, net
from tests.learning.samples import CHAIN, with_gaps

COINS = net(coin("a"), copy_of("a", "b", 0.8), copy_of("b", "c", 0.8), coin("d"))


class Deviance(lb.CITest):
    """G² for binary columns, from the entropies of the rows."""

    takes_continuous = False

    def test(self, rows, x, y, given):
        def entropy(*columns):
            shares = rows[list(columns)].value_counts(normalize=True) if columns else np.ones(1)
            return -(shares[shares > 0] * np.log(shares[shares > 0])).sum()

        joint = entropy(x, y, *given) + entropy(*given)
        statistic = 2 * len(rows) * (entropy(x, *given) + entropy(y, *given) - joint)
        return statistic, 2 ** len(given), chi2.sf(statistic, 2 ** len(given))


class Constant(lb.CITest):
    name = "constant"

    def __init__(self, result):
        self.result = result

    def test(self, rows, x, y, given):
        return self.result


def test_it_sees_the_complete_rows_and_gives_the_result():
    rows = with_gaps(lb.sample(COINS, 300, seed=0), 0.1)
    own, named = (lb.independence_test(rows, "a", "c", "b", test=t) for t in (Deviance(), "g2"))
    assert own[:3] == approx(named[:3])
    assert (own.test, own.rows) == ("Deviance", named.rows)
    assert lb.independence_test(rows, "a", "c", test=Constant((1, 2.5, 0.3))).df == 2.5


@pytest.mark.parametrize("method", ["pc", "mmhc"])
def test_it_decides_the_edges_of_a_search(method):
    rows = lb.sample(COINS, 500, seed=0)
    found = lb.learn(rows, method, test=Deviance(), alpha=0.001).dag
    assert found == lb.learn_structure(rows, method, test="g2", alpha=0.001)
    assert lb.hamming(found, COINS) == 0
    assert lb.learn_structure(rows, method, test=Constant((0, 1, 1))).arcs == ()
    assert lb.learn_structure(with_gaps(rows, 0.1), method, test=Constant((0, 1, 1))).arcs == ()
    assert lb.arc_strength(rows, 3, method=method, test=Constant((0, 1, 1))).arcs.empty


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (Deviance(), "'Deviance' cannot take the continuous columns 'x', 'y'"),
        (Deviance, r"write Deviance\(\)"),
        (Constant(0.5), "'constant' returned 0.5 for 'a' and 'b' given"),
        (Constant((1.0, 1, np.nan)), "p-value from 0 to 1"),
        (Constant((1.0, 0.5)), "its degrees of freedom"),
    ],
)
def test_its_slips_are_named(test, message):
    with pytest.raises(lb.InputError, match=message):
        lb.learn_structure(lb.sample(CHAIN, 50, seed=0), "pc", test=test)
