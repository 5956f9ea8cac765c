"""Public networks and data with reference answers, from the folder that LEIBLER_REFERENCE names."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.gaussian_process import kernels as sk

import leibler as lb

FOLDER = Path(os.environ["LEIBLER_REFERENCE"]) if os.environ.get("LEIBLER_REFERENCE") else None
NETWORKS = (
    *("asia", "alarm", "insurance", "hailfinder", "hepar2", "win95pts"),
    *("pathfinder", "andes", "pigs", "munin1", "diabetes", "link"),
)


def answers(name):
    return json.loads((FOLDER / f"{name}.json").read_bytes())


def network(name, folder="networks"):
    return lb.read_network(FOLDER / folder / f"{name}.bif.gz")


def split(name):
    """Training and test features, standardised on the training rows, then their labels."""
    table = pd.read_csv(FOLDER / "classification" / f"{name}.csv.gz")
    train, labels = (
        (table.pop("split") == "train").to_numpy(),
        table.pop("label").to_numpy().astype(str),
    )
    rows = table.to_numpy(float)
    spread = rows[train].std(0)
    rows = (rows - rows[train].mean(0)) / np.where(spread > 0, spread, 1)
    return rows[train], rows[~train], labels[train], labels[~train]


def fitted(nodes):
    """A network from the parameters that information.json lists."""
    built = []
    for name, node in nodes.items():
        switches = [parent for parent in node["parents"] if nodes[parent]["type"] == "discrete"]
        shape = [len(nodes[parent]["levels"]) for parent in switches]
        if node["type"] == "discrete":
            probs = np.reshape(node["prob"], [*shape[::-1], -1]).transpose(
                *range(len(shape))[::-1], len(shape)
            )
            built.append(lb.Discrete(name, node["levels"], probs, switches))
            continue
        terms = ["(Intercept)", *(parent for parent in node["parents"] if parent not in switches)]
        table = np.empty((*shape, len(terms) + 1))
        for row in node.get("configurations", [node]):
            position = tuple(
                nodes[parent]["levels"].index(row["given"][parent]) for parent in switches
            )
            table[position] = [*(row["coefficients"][term] for term in terms), row["sd"]]
        built.append(
            lb.Gaussian(name, node["parents"], table[..., 0], table[..., 1:-1], table[..., -1])
        )
    return lb.Network(built)


def ep_kernel(case):
    values = case["hyperparameters"]
    shape = (
        sk.Matern(values["lengthscale"], nu=2.5)
        if case["kernel"] == "matern52"
        else sk.RBF(values["lengthscale"])
    )
    kernel = values["variance"] * shape
    if "constant" in values:
        kernel = kernel + values["linear_variance"] * sk.DotProduct(0, "fixed") + values["constant"]
    return kernel


def table(name):
    levels = json.loads((FOLDER / "tables" / "levels.json").read_bytes())[name]
    states = {column: None if each == "continuous" else each for column, each in levels.items()}
    return lb.read_table(FOLDER / "tables" / f"{name}.csv.gz", states=states)
