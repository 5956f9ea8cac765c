"""Commands that measure entropy and divergence."""

import math
from pathlib import Path
from typing import Annotated

from typer import Option

import leibler as lb
from leibler.cli import options
from leibler.cli.output import emit, table

_WORST_NODES = 15
"""How many nodes `compare` prints."""


def entropy(
    network: options.NetworkFile,
    bits: options.Bits = False,
    samples: options.Samples = None,
    seed: options.Seed = None,
    memory_limit: options.MemoryLimit = None,
    as_json: options.Json = False,
) -> None:
    """The entropy of a network: exact, or else with its standard error.

    Example: leibler entropy asia.bif --bits
    """
    net = lb.read_network(network)
    base = 2 if bits else math.e
    if samples is None:
        value = lb.entropy(net, base=base, memory_limit=memory_limit)
        _print_measure("entropy", bits, as_json, value, getattr(value, "stderr", None))
    else:
        estimate = lb.estimate_entropy(net, samples=samples, seed=seed, base=base)
        _print_measure("entropy", bits, as_json, estimate.value, estimate.stderr)


def kl(
    p: options.Reference,
    q: options.Other,
    bits: options.Bits = False,
    samples: options.Samples = None,
    seed: options.Seed = None,
    memory_limit: options.MemoryLimit = None,
    as_json: options.Json = False,
) -> None:
    """The divergence KL(P || Q): exact, or else with its standard error.

    Example: leibler kl truth.bif learned.json
    """
    reference = lb.read_network(p)
    other = lb.read_network(q)
    base = 2 if bits else math.e
    if samples is None:
        value = lb.kl_divergence(reference, other, base=base, memory_limit=memory_limit)
        _print_measure("kl", bits, as_json, value, getattr(value, "stderr", None))
    else:
        estimate = lb.estimate_kl(reference, other, samples=samples, seed=seed, base=base)
        _print_measure("kl", bits, as_json, estimate.value, estimate.stderr)


def _print_measure(
    key: str, bits: bool, as_json: bool, value: float, stderr: float | None = None
) -> None:
    unit = "bits" if bits else "nats"
    if stderr is None:
        emit(as_json, {key: value, "unit": unit}, f"{value:.12g} {unit}")
    else:
        emit(
            as_json,
            {key: value, "stderr": stderr, "unit": unit},
            f"{value:.6g} {unit}, standard error {stderr:.2g}",
        )


def compare(
    p: options.Reference,
    q: options.Other,
    report: Annotated[Path | None, Option(help="Also write a self-contained HTML page.")] = None,
    bits: options.Bits = False,
    memory_limit: options.MemoryLimit = None,
    as_json: options.Json = False,
) -> None:
    """Say where the divergence KL(P || Q) comes from.

    Example: leibler compare truth.bif learned.json --report report.html
    """
    options.check_output(report, p, q)
    reference = lb.read_network(p)
    other = lb.read_network(q)
    base = 2 if bits else math.e
    if report is None:
        found = lb.compare(reference, other, base=base, memory_limit=memory_limit)
    else:
        names = (p.name, q.name) if p.name != q.name else (str(p), str(q))
        found = lb.write_report(
            reference, other, report, names=names, base=base, memory_limit=memory_limit
        )
    record = {
        name: getattr(found, name)
        for name in ("kl", "structure", "parameters", "unit", "shd", "missing", "extra", "reversed")
    }
    record |= {
        "nodes": found.nodes.to_dict("index"),
        "infinite_at": [cause._asdict() for cause in found.infinite_at],
    }
    if isinstance(found.kl, lb.Numerical):
        record["stderr"] = found.kl.stderr
    worst = found.nodes.head(_WORST_NODES).round(12).reset_index()
    nodes = table([name.replace("_", " ") for name in worst.columns], worst.itertuples(index=False))
    if rest := len(found.nodes) - len(worst):
        nodes += f"\nand {rest} more nodes, which --json lists"
    emit(as_json, record, found.summary(), nodes, f"Wrote {report}" if report else "")


COMMANDS = (entropy, kl, compare)
