"""Whether `memory_limit` and `time_limit` hold, on inputs where they bite."""

import time
import tracemalloc
import warnings
from functools import partial
from itertools import pairwise

import numpy as np
from sklearn.gaussian_process.kernels import RBF

import leibler as lb
from benchmarks.inputs import SCRATCH, gaussian_net, mixed_net
from leibler.gp import expectation_propagation

SECONDS = 2.0


def chain(states, seed, backwards=False):
    names = [f"x{i}" for i in range(4)]
    arcs = list(pairwise(names[::-1] if backwards else names))
    return lb.random_network(lb.Dag(names, arcs), states=states, seed=seed)


def gappy(net, count, share):
    rows = lb.sample(net, count, seed=0)
    return rows.mask(np.random.default_rng(0).random(rows.shape) < share)


def query_calls():
    """Each call's name, its input, its limit in MB, and the call."""
    p, q = chain(1000, 0), chain(1000, 1, backwards=True)
    chains = "Chains of four 1,000-state nodes"
    yield "entropy", chains, 30, partial(lb.entropy, p)
    yield "cross_entropy", chains, 30, partial(lb.cross_entropy, p, q)
    yield "kl_divergence", chains, 40, partial(lb.kl_divergence, p, q)
    yield "compare", chains, 70, partial(lb.compare, p, q)
    yield "project", chains, 70, partial(lb.project, p, q.dag)
    yield "mutual_information", chains, 50, partial(lb.mutual_information, p, "x0", "x3")
    yield "information_ranking", chains, 50, partial(lb.information_ranking, p, "x0")
    yield "joint", chains, 50, partial(lb.joint, p, ["x0", "x3"])
    yield "most_probable", chains, 50, partial(lb.most_probable, p)
    yield "plot_comparison", chains, 70, partial(lb.plot_comparison, p, q)
    yield "write_report", chains, 70, partial(lb.write_report, p, q, SCRATCH / "limits.html")
    rows = gappy(p, 2000, 0.1)
    yield "predict", "2,000 gappy rows of that chain", 50, partial(lb.predict, p, rows, "x1")
    yield "predict_proba", "The same", 70, partial(lb.predict_proba, p, rows, "x1")
    yield "log_likelihood", "The same", 30, partial(lb.log_likelihood, p, rows)
    yield "impute", "The same", 60, partial(lb.impute, p, rows)
    yield "sample", "10 million rows of that chain", 50, partial(lb.sample, p, 10**7)
    normal = gaussian_net(700, 0)
    seen = dict.fromkeys(normal.nodes[600:], 0.0)
    yield "marginals", "700 Gaussian nodes, 100 observed", 15, partial(lb.marginals, normal, seen)
    yield "plot_network", "The same", 5, partial(lb.plot_network, normal, seen)
    yield "to_normal", "700 Gaussian nodes", 25, partial(lb.to_normal, normal)


def learning_calls():
    net = chain(30, 0)
    yield (
        "fit",
        "5,000 gappy rows of four 30-state nodes",
        20,
        partial(lb.fit, net.dag, gappy(net, 5000, 0.2), time_limit=2),
    )
    rows = lb.sample(chain(60, 0), 20_000, seed=0)
    wide = "20,000 rows of four 60-state nodes"
    yield "score", wide, 20, partial(lb.score, "[x0][x1][x2][x3|x0:x1:x2]", rows)
    yield (
        "independence_test",
        wide,
        20,
        partial(lb.independence_test, rows, "x0", "x1", ["x2", "x3"]),
    )
    yield "learn_structure", wide, 20, partial(lb.learn_structure, rows)
    yield "learn", wide, 20, partial(lb.learn, rows)
    yield "arc_strength", wide, 20, partial(lb.arc_strength, rows, 3)
    yield "cross_validate", wide, 20, partial(lb.cross_validate, rows, folds=3)
    numbers = lb.sample(gaussian_net(30, 0), 10_000, seed=0)
    yield (
        "discretize",
        "Hartemink on 10,000 rows of 30 columns",
        20,
        partial(lb.discretize, numbers, "hartemink"),
    )
    features = numbers.to_numpy()[:2000, 1:6]
    labels = numbers.to_numpy()[:2000, 0] > numbers["x0"].median()

    def classify(memory_limit):
        lb.GPClassifier(RBF(), optimizer=None, memory_limit=memory_limit).fit(
            features, labels
        ).predict(features)

    yield "GPClassifier", "2,000 rows", 50, classify
    yield (
        "gp.expectation_propagation",
        "The same",
        50,
        partial(expectation_propagation, RBF(), features, labels),
    )


def outcome(call, **limit):
    try:
        call(**limit)
    except lb.TooLargeError:
        return "refused"
    return "answered"


def memory():
    """Peak memory, against `memory_limit`.

    The peak is what `tracemalloc` sees in the second of two calls, so that loading libraries is not
    counted. It does not see the private buffers of BLAS or Arrow. Work that cannot be split to fit
    is refused.
    """
    warnings.simplefilter("ignore")
    lines = [
        "| Function | Input | Limit (MB) | Peak (MB) | Outcome |",
        "| --- | --- | ---: | ---: | --- |",
    ]
    for calls in (query_calls, learning_calls):
        for name, described, megabytes, call in calls():
            outcome(call, memory_limit=megabytes * 1e6)
            tracemalloc.start()
            result = outcome(call, memory_limit=megabytes * 1e6)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            if peak > megabytes:
                result += ", **over the limit**"
            lines.append(f"| `{name}` | {described} | {megabytes} | {peak:.1f} | {result} |")
    yield "\n".join(lines)


def seconds():
    """Time taken, against `time_limit`.

    The table has 2,000 rows of 100 mixed columns. With gaps, 30% of its cells are missing. The
    loops are compiled beforehand.
    """
    warnings.simplefilter("ignore")
    net = mixed_net(100, 3, 0)
    complete = lb.sample(net, 2000, seed=0)
    holed = gappy(net, 2000, 0.3)
    lb.learn(holed.iloc[:200, :6])
    calls = [
        ("`learn_structure`", partial(lb.learn_structure, complete)),
        ("`learn_structure`, with gaps", partial(lb.learn_structure, holed)),
        ("`fit`, with gaps", partial(lb.fit, net.dag, holed)),
        ("`learn`, with gaps", partial(lb.learn, holed)),
        ("`arc_strength`", partial(lb.arc_strength, complete)),
        ("`cross_validate`", partial(lb.cross_validate, complete)),
    ]
    lines = ["| Function | Limit (s) | Taken (s) | Outcome |", "| --- | ---: | ---: | --- |"]
    for name, call in calls:
        start = time.perf_counter()
        result = outcome(call, time_limit=SECONDS, memory_limit=2e9)
        lines.append(f"| {name} | {SECONDS:g} | {time.perf_counter() - start:.2f} | {result} |")
    yield "\n".join(lines)


JOBS = (memory, seconds)
