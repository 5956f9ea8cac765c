import numpy as np
import pytest
from pytest import approx
from scipy.stats import sem
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import leibler as lb
from leibler.gp import expectation_propagation
from tests.conformance import reference


@pytest.mark.parametrize("number", range(8))
def test_converged_ep(number):
    case = reference.answers("ep")["cases"][number]
    rows, new, labels, _ = reference.split(case["data"])
    rows, labels = rows[: case["n_train"]], labels[: case["n_train"]] == str(case["positive_label"])
    ep = expectation_propagation(reference.ep_kernel(case), rows, labels)
    assert ep.log_marginal_likelihood == approx(case["lml"], abs=1e-7, rel=0)
    for name in ("tau", "nu", "gradient"):
        assert getattr(ep, name) == approx(case[name], abs=1e-5, rel=0)
    fitted = lb.GPClassifier(reference.ep_kernel(case), optimizer=None).fit(rows, labels)
    held_out = np.log(fitted.loo_proba_[np.arange(len(rows)), labels * 1]).sum()
    assert held_out == approx(case["loo_log_predictive_sum"], abs=1e-5, rel=0)
    mean, variance = fitted.latent_mean_and_variance(new[:10])
    assert mean == approx(case["test_latent_mean"], abs=1e-5, rel=0)
    assert variance == approx(case["test_latent_variance"], abs=1e-5, rel=0)
    assert fitted.predict_proba(new[:10])[:, 1] == approx(case["test_probability"], abs=1e-5, rel=0)


@pytest.mark.parametrize(
    ("name", "evidence"), [("sonar", -67.755), ("ionosphere", -74.179), ("wdbc", -50.052)]
)
def test_tuned_evidence(name, evidence):
    rows, _, labels, _ = reference.split(name)
    one, each = (
        lb.GPClassifier(1.0 * RBF(scale)).fit(rows, labels).log_marginal_likelihood_value_
        for scale in (1.0, np.ones(rows.shape[1]))
    )
    assert evidence - 0.01 <= one <= each


@pytest.mark.parametrize(
    ("name", "tuned_ep"), [("sonar", 0.282), ("ionosphere", 0.222), ("wdbc", 0.044)]
)
def test_the_default_log_loss(name, tuned_ep):
    rows, new, labels, truth = reference.split(name)
    assert log_loss(truth, lb.GPClassifier().fit(rows, labels).predict_proba(new)) < tuned_ep + 0.02


@pytest.mark.parametrize(
    ("name", "error", "bits"),
    [("ionosphere", 0.0799, 0.661), ("sonar", 0.1385, 0.537), ("crabs", 0.02, 0.908)],
)
def test_kuss_and_rasmussen(name, error, bits):
    """Their ten-fold results of 2005, within two standard errors over the folds."""
    rows, new, labels, truth = reference.split(name)
    rows, positive, folds = np.r_[rows, new], np.r_[labels, truth] == labels[0], []
    for train, test in KFold(10, shuffle=True, random_state=0).split(rows):
        fitted = lb.GPClassifier(1.0 * RBF(5.0)).fit(rows[train], positive[train])
        chances = fitted.predict_proba(rows[test])[np.arange(len(test)), positive[test] * 1]
        baseline = np.where(positive[test], positive[train].mean(), 1 - positive[train].mean())
        folds.append([np.mean(chances < 0.5), np.mean(np.log2(chances / baseline))])
    assert (np.abs(np.mean(folds, 0) - [error, bits]) < 2 * sem(folds)).all()
