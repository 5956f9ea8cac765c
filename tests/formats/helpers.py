"""A small network, its BIF file, and ways through a file."""

import leibler as lb
from tests.generators import coin, net

GARDEN = net(
    coin("rain", 0.2),
    lb.Discrete("wet grass", ["dry", "0 to 35"], [[0.9, 0.1], [0.3, 0.7]], ["rain"]),
)
BIF = """network garden { }
variable rain { type discrete [ 2 ] { no, yes }; }
variable wet grass { type discrete [ 2 ] { dry, 0 to 35 }; }
probability ( rain ) { table 0.8, 0.2; }
probability ( wet grass | rain ) {
  (yes) 0.3, 0.7;
  (no) 0.9, 0.1;
}
"""


def read(tmp_path, content, name="net.bif"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return lb.read_network(tmp_path / name)


def round_trip(tmp_path, network, name):
    lb.write_network(network, tmp_path / name)
    return lb.read_network(tmp_path / name)
