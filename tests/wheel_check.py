"""The main jobs, for an installed wheel with no extras. `make wheel` runs this outside the
checkout.
"""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import leibler as lb

assert "site-packages" in lb.__file__
assert all(
    (files("leibler") / name).is_file() for name in ("py.typed", "__init__.pyi", "report/page.html")
)
lb.write_network(
    lb.random_network("[a][b|a][x|b][y|x]", states={"a": 2, "b": 3}, seed=0), "truth.json"
)
for line in (
    "sample truth.json -n 400 --seed 0 -o rows.csv",
    "learn rows.csv -o learned.json",
    "compare truth.json learned.json",
    "gp fit rows.csv --target b -o model.gp",
    "gp predict model.gp rows.csv -o scored.parquet",
):
    subprocess.run(
        [Path(sys.executable).with_name("leibler"), *line.split()], check=True, capture_output=True
    )
assert lb.kl_divergence(lb.read_network("truth.json"), lb.read_network("learned.json")) < 0.1
assert len(lb.read_table("scored.parquet")) == 400
print("The wheel works.")
