"""Commands that measure entropy and divergence."""

import math
from pathlib import Path
from typing import Annotated

from typer import Option

import leibler as lb
from leibler.cli import options as o
from leibler.cli.output import emit, table

_WORST_NODES = 15


def entropy(
    network: o.NetworkFile,
    bits: o.Bits = False,
    samples: o.Samples = None,
    seed: o.Seed = None,
    memory_limit: o.MemoryLimit = None,
    as_json: o.Json = False,
) -> None:
    """The exact entropy of a network.

    Example: leibler entropy asia.bif --bits
    """
    net, base = lb.read_network(network), 2 if bits else math.e
    if samples is None:
        _print_measure(
            "entropy", bits, as_json, lb.entropy(net, base=base, memory_limit=memory_limit)
        )
    else:
        _print_measure(
            "entropy",
            bits,
            as_json,
            *lb.estimate_entropy(net, samples=samples, seed=seed, base=base),
        )


def kl(
    p: o.Reference,
    q: o.Other,
    bits: o.Bits = False,
    samples: o.Samples = None,
    seed: o.Seed = None,
    memory_limit: o.MemoryLimit = None,
    as_json: o.Json = False,
) -> None:
    """The exact divergence KL(P || Q).

    Example: leibler kl truth.bif learned.json
    """
    nets, base = (lb.read_network(p), lb.read_network(q)), 2 if bits else math.e
    if samples is None:
        _print_measure(
            "kl", bits, as_json, lb.kl_divergence(*nets, base=base, memory_limit=memory_limit)
        )
    else:
        _print_measure(
            "kl", bits, as_json, *lb.estimate_kl(*nets, samples=samples, seed=seed, base=base)
        )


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
    p: o.Reference,
    q: o.Other,
    report: Annotated[Path | None, Option(help="Also write a self-contained HTML page.")] = None,
    bits: o.Bits = False,
    memory_limit: o.MemoryLimit = None,
    as_json: o.Json = False,
) -> None:
    """Say where the divergence KL(P || Q) comes from.

    Example: leibler compare truth.bif learned.json --report report.html
    """
    o.check_output(report, p, q)
    nets, base = (lb.read_network(p), lb.read_network(q)), 2 if bits else math.e
    if report is None:
        found = lb.compare(*nets, base=base, memory_limit=memory_limit)
    else:
        names = (p.name, q.name) if p.name != q.name else (str(p), str(q))
        found = lb.write_report(*nets, report, names=names, base=base, memory_limit=memory_limit)
    record = {
        name: getattr(found, name)
        for name in ("kl", "structure", "parameters", "unit", "shd", "missing", "extra", "reversed")
    }
    record |= {
        "nodes": found.nodes.to_dict("index"),
        "infinite_at": [cause._asdict() for cause in found.infinite_at],
    }
    worst = found.nodes.head(_WORST_NODES).round(12).reset_index()
    rest = len(found.nodes) - len(worst)
    nodes = table([name.replace("_", " ") for name in worst.columns], worst.itertuples(index=False))
    emit(
        as_json,
        record,
        found.summary(),
        nodes + f"\nand {rest} more nodes, which --json lists" * bool(rest),
        f"Wrote {report}" * bool(report),
    )


COMMANDS = (entropy, kl, compare)
