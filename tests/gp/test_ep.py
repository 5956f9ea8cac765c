import tracemalloc

import numpy as np
import pytest
from pytest import approx
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import kernels as sk

import leibler as lb
from leibler.gp import expectation_propagation
from leibler.gp.kernels.compiled import compile_kernel, covariance
from tests import oracles
from tests.gp.helpers import KERNELS, LINE, SIDE, problem


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_kernels_match_scikit_learn_and_finite_differences(kernel):
    rows, labels = problem(30, 1 if "Sine" in str(kernel) else 3)
    rows[-3:] = rows[:3]
    assert covariance(kernel, rows) == approx(kernel(rows), abs=1e-11)
    assert covariance(kernel, rows[:7], rows) == approx(kernel(rows[:7], rows), abs=1e-11)

    def evidence(shift):
        moved = kernel.clone_with_theta(kernel.theta + shift)
        return expectation_propagation(moved, rows, labels, tol=1e-9).log_marginal_likelihood

    slopes = [(evidence(step) - evidence(-step)) / 2e-5 for step in 1e-5 * np.eye(kernel.n_dims)]
    assert expectation_propagation(kernel, rows, labels, tol=1e-9).gradient == approx(
        slopes, abs=1e-6
    )


def test_close_rows_far_from_the_centre_keep_their_distances():
    rows = problem(20)[0] + np.repeat([[0.0], [1e8]], 10, axis=0)
    kernel, weights = sk.RBF([1.0, 2.0, 4.0]), np.random.default_rng(0).normal(size=(20, 20))
    matrix, pullback = compile_kernel(kernel, rows).evaluate(None)
    expected, slopes = kernel(rows, eval_gradient=True)
    assert matrix == approx(expected, abs=1e-7)
    assert pullback(weights) == approx(np.einsum("ij,ijk", weights, slopes), abs=1e-6)


@pytest.mark.parametrize(("count", "variance"), [(1, 1.0), (25, 0.01), (40, 30.0), (200, 4.0)])
def test_parallel_ep_reaches_the_sequential_fixed_point(count, variance):
    rows, labels = problem(count, seed=count)
    kernel = variance * sk.RBF(1.5)
    tau, nu, evidence = oracles.sequential_ep(kernel(rows), labels, sweeps=15)
    ep = expectation_propagation(kernel, rows, labels, tol=1e-9)
    assert (ep.tau, ep.nu) == (approx(tau, abs=1e-7), approx(nu, abs=1e-7))
    assert ep.log_marginal_likelihood == approx(evidence, abs=1e-7)


FLIPPED = SIDE ^ (np.arange(40) == 32)
HARD = {
    "separable": (LINE, SIDE),
    "flipped": (LINE, FLIPPED),
    "opposed": (np.r_[LINE, LINE], np.r_[SIDE, ~SIDE]),
}


@pytest.mark.parametrize(
    ("case", "variance", "evidence", "probability"),
    [
        ("separable", 1e4, -4.480, 0.993),
        ("separable", 1e8, -4.479, 0.993),
        ("flipped", 1e4, -11.731, 0.597),
        ("flipped", 1e8, -12.034, 0.526),
        ("opposed", 1e4, -101.846, 0.5),
        ("opposed", 1e8, -168.136, 0.5),
    ],
)
def test_hard_cases(case, variance, evidence, probability):
    fitted = lb.GPClassifier(variance * sk.RBF(1.0), optimizer=None).fit(*HARD[case])
    assert fitted.log_marginal_likelihood_value_ == approx(evidence, abs=5e-4)
    assert fitted.predict_proba([[2.0]])[0, 1] == approx(probability, abs=5e-4)


@pytest.mark.parametrize("seed", range(12))
def test_it_converges_on_nearly_separable_rows_with_stiff_kernels(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(150, 1 + seed % 3)).round(seed % 4)
    labels = rows[:, 0] + 0.1 * (seed % 2) * rng.normal(size=150) > seed % 3
    for kernel in (sk.DotProduct(), sk.RBF(30.0), sk.Matern(5.0)):
        assert expectation_propagation(10 ** rng.uniform(2, 8) * kernel, rows, labels).converged


def test_it_says_when_it_did_not_converge():
    with pytest.warns(ConvergenceWarning, match="did not converge in 2 sweeps"):
        assert not expectation_propagation(1e8 * sk.RBF(), LINE, FLIPPED, max_sweeps=2).converged


@pytest.mark.parametrize(
    ("kernel", "rows", "labels", "message"),
    [
        (sk.ExpSineSquared(), *problem(40), "not a valid covariance"),
        (0.01 * sk.ExpSineSquared(), *problem(40), "not a valid covariance"),
        (sk.DotProduct() ** 0.5, *problem(40), "not a valid covariance"),
        (sk.RBF([1.0, 2.0]), *problem(40), "2 length scales and the data has 3"),
        ("rbf", LINE, SIDE, "kernel must be"),
        (sk.RBF(), np.where(SIDE, np.nan, 0)[:, None], SIDE, "NaN in row 20, column 0"),
        (sk.RBF(), LINE[:, 0], SIDE, "reshape"),
        (sk.RBF(), LINE, SIDE + 1, "expected booleans"),
        (sk.RBF(), LINE, SIDE[1:], "one label for each"),
    ],
)
def test_refusals(kernel, rows, labels, message):
    with pytest.raises(lb.InputError, match=message):
        expectation_propagation(kernel, rows, labels)


def test_memory_does_not_grow_with_features_and_is_checked_first():
    rows, labels = problem(300, 200)
    kernel = sk.Matern(np.full(200, 14.0))
    tracemalloc.start()
    expectation_propagation(kernel, rows, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 14 * 8 * 300**2
    with pytest.raises(lb.TooLargeError, match="EP on 300 rows"):
        expectation_propagation(kernel, rows, labels, memory_limit=1e6)


class Preference(sk.Kernel):
    """For rows that compare two items, of two features each (Houlsby and others, 2011)."""

    def __init__(self, base):
        self.base = base

    hyperparameters = property(lambda self: self.base.hyperparameters)
    bounds = property(lambda self: self.base.bounds)
    theta = property(
        lambda self: self.base.theta, lambda self, theta: setattr(self.base, "theta", theta)
    )

    def __call__(self, X, Y=None, eval_gradient=False):
        count, Y = len(X), X if Y is None else Y
        if not eval_gradient:
            a, b, c, d = X[:, :2], X[:, 2:], Y[:, :2], Y[:, 2:]
            return self.base(a, c) + self.base(b, d) - self.base(a, d) - self.base(b, c)
        both = self.base(np.r_[X[:, :2], X[:, 2:]], eval_gradient=True)
        return tuple(
            m[:count, :count] + m[count:, count:] - m[:count, count:] - m[count:, :count]
            for m in both
        )

    def diag(self, X):
        return self(X).diagonal().copy()

    def is_stationary(self):
        return False


@pytest.mark.parametrize("count", [40, 230])
@pytest.mark.parametrize(
    "kernel",
    [
        Preference(3.0 * sk.RBF(1.3)),
        Preference(0.7 * sk.DotProduct(0.3)),
        2.0 * sk.DotProduct(0, "fixed"),
    ],
    ids=["preference", "linear preference", "origin"],
)
def test_a_row_with_no_variance_is_a_coin_toss(kernel, count):
    rows, labels = problem(count, 4)
    rows[:6, 2:] = rows[:6, :2]
    rows[:6] *= isinstance(kernel, Preference)
    whole = expectation_propagation(kernel, rows, labels, tol=1e-9)
    rest = expectation_propagation(kernel, rows[6:], labels[6:], tol=1e-9)
    assert whole.log_marginal_likelihood == approx(
        rest.log_marginal_likelihood + 6 * np.log(0.5), abs=1e-7
    )
    assert whole.gradient == approx(rest.gradient, abs=1e-6)
    for n_inducing in (None, count):
        fitted = lb.GPClassifier(kernel, optimizer=None, n_inducing=n_inducing).fit(rows, labels)
        assert fitted.log_marginal_likelihood_value_ == approx(
            whole.log_marginal_likelihood, abs=1e-5
        )
        assert fitted.predict_proba(rows[:6]) == approx(0.5)
        assert fitted.loo_proba_[:6] == approx(0.5)
    assert (
        lb.GPClassifier(kernel).fit(rows, labels).log_marginal_likelihood_value_
        > whole.log_marginal_likelihood
    )


@pytest.mark.parametrize(
    "kernel",
    [
        sk.CompoundKernel([sk.RBF(), sk.RBF()]),
        sk.RBF() + sk.CompoundKernel([sk.RBF()]),
        sk.RBF(0.0),
        sk.RBF(np.nan),
        sk.RBF("wide"),
        sk.Matern(nu=-1),
        sk.ConstantKernel(-1.0),
        sk.RationalQuadratic([1.0, 2.0]),
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_an_unusable_kernel_is_refused(kernel):
    for fit in (lb.GPClassifier(kernel).fit, lambda *data: expectation_propagation(kernel, *data)):
        with pytest.raises(lb.InputError, match=r"expected|CompoundKernel"):
            fit(LINE, SIDE)
