import shutil
import subprocess

import numpy as np
import pytest
from pytest import approx

import leibler as lb
from tests.conformance import reference
from tests.generators import random_net


@pytest.mark.filterwarnings("ignore:.*javabayes_xml_named_bif.bif. the evidence")
def test_real_files():
    for name, expected in reference.answers("files").items():
        if expected.get("refuse"):
            with pytest.raises(lb.InputError, match=rf"{name}: line \d+: "):
                lb.read_network(reference.FOLDER / "files" / name)
            continue
        net = lb.read_network(reference.FOLDER / "files" / name)
        assert (len(net), len(net.dag.arcs)) == (expected["nodes"], expected["arcs"]), name
        for node, found in lb.marginals(net, targets=expected["marginals"]).items():
            assert dict(found) == approx(expected["marginals"][node], abs=1e-5), name


def test_hugin_stores_variances():
    found = lb.marginals(lb.read_network(reference.FOLDER / "files" / "hugin_api_clg.net"))["G"]
    assert (found.mean, found.sd**2) == approx((-0.1, 1.5309))


@pytest.mark.parametrize(
    ("name", "entropy"),
    [
        ("ecoli70.rds", 41.43723434269252),
        ("arth150.rds", 36.5318603254976),
        ("bnrep_algal1.rda", 6.018890582338866),
        ("bnrep_healthinsurance.rda", 21.10332049531881),
    ],
)
def test_r_objects(name, entropy):
    assert lb.entropy(lb.read_network(reference.FOLDER / "continuous" / name)) == approx(
        entropy, abs=1e-10
    )


def test_sangiovese_which_bnlearn_cannot_measure():
    net = lb.read_network(reference.FOLDER / "continuous" / "sangiovese.rds")
    value, stderr = lb.estimate_entropy(net, seed=0)
    assert lb.entropy(net) == approx(value, abs=4 * stderr)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with bnlearn")
def test_exchange_with_bnlearn(tmp_path):
    rng, sizes = np.random.default_rng(0), {"a": 2, "b": 3, "c": 4, "d": 2}
    discrete, mixed = (
        random_net(rng, sizes, [], density=0.9),
        random_net(rng, sizes, ["x", "y", "z"], density=0.7),
    )
    for ending in ("bif", "net", "dsc"):
        lb.write_network(discrete, tmp_path / f"ours.{ending}")
    lb.write_table(rows := lb.sample(mixed, 20_000, seed=0), tmp_path / "rows.csv")
    script = f"""library(bnlearn)
        saveRDS(read.bif("ours.bif"), "bif.rds")
        saveRDS(read.net("ours.net"), "net.rds", compress = "xz")
        fit <- read.dsc("ours.dsc"); save(fit, file = "dsc.rda", compress = "bzip2")
        write.bif("r.bif", fit); write.net("r.net", fit); write.dsc("r.dsc", fit)
        rows <- read.csv("rows.csv", stringsAsFactors = TRUE)
        saveRDS(bn.fit(model2network("{mixed.dag.to_string()}"), rows), "mixed.rds")"""
    subprocess.run(["Rscript", "-e", script.replace("\n", ";")], cwd=tmp_path, check=True)
    for name in ("bif.rds", "net.rds", "dsc.rda", "r.bif", "r.net", "r.dsc"):
        assert lb.kl_divergence(discrete, lb.read_network(tmp_path / name)) < 1e-12, name
    found = lb.log_likelihood(
        lb.read_network(tmp_path / "mixed.rds"),
        common := rows.groupby(list(sizes), observed=True).filter(lambda g: len(g) > 9),
    )
    assert found.to_numpy() == approx(
        lb.log_likelihood(lb.fit(mixed, rows, prior=0), common).to_numpy()
    )
