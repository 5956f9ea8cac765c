"""The continuous side of an elimination: which blocks to condition, and what each one gives.

The blocks above the evidence give likelihoods over their discrete parents, and the moments of
their own nodes. The moments of any other node come from a larger block, which reaches down to it.
"""

from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np

from leibler.core.arrays import Scope
from leibler.core.errors import listing
from leibler.core.memory import Budget
from leibler.core.moments import Moments
from leibler.graph.walks import reachable
from leibler.inference.cover import USE_SAMPLING, cover
from leibler.inference.gaussian.conditioning import GaussianBlock, connected_blocks
from leibler.inference.masses import LogWeights, alike
from leibler.inference.pattern import EvidencePattern
from leibler.network import Network
from leibler.network.evidence import Evidence
from leibler.network.structure import Structure


class GaussianBlocks:
    """A plan for the likelihoods that the evidence brings, and for some posterior moments.

    Args:
        structure: The network's structure.
        pattern: The pattern of the evidence.
        wanted: Groups of hidden continuous nodes, each for its joint moments. Some may be empty.
        budget: The memory limit.

    Attributes:
        blocks: All that are to be conditioned.
        source: The block that gives each wanted group, by the group's position.
        likelihood_scopes: The discrete nodes of each table that `likelihoods` gives.
        budget: What is left beside the blocks' results.
    """

    def __init__(
        self,
        structure: Structure,
        pattern: EvidencePattern,
        wanted: Sequence[Scope],
        budget: Budget,
    ) -> None:
        self._structure = structure
        self._pattern = pattern
        self._wanted = wanted
        targets = {node for group in wanted for node in group}
        ancestry = reachable(structure.dag.parent_indices, pattern.nodes)
        above = [
            GaussianBlock(structure, nodes, pattern, targets)
            for nodes in connected_blocks(structure, ancestry, pattern.known)
        ]
        self.blocks = above
        self.source: dict[int, GaussianBlock] = {}
        self.budget = self._less_results(above, budget)
        if targets:
            self.source = self._sources(above, budget)
            self.blocks = list(dict.fromkeys([*above, *self.source.values()]))
            self.budget = self._less_results(self.blocks, budget)

        # Blocks with the same discrete parents make one table.
        self._by_scope: dict[Scope, list[GaussianBlock]] = {}
        for block in above:
            self._by_scope.setdefault(block.discrete, []).append(block)
        self._soft = sorted(pattern.soft)
        self.likelihood_scopes = [*self._by_scope, *((node,) for node in self._soft)]

    def _less_results(self, blocks: Collection[GaussianBlock], budget: Budget) -> Budget:
        """What is left beside the blocks' results, each of which is found beside the others."""
        if not blocks:
            return budget
        largest = max(blocks, key=lambda block: block.memory)
        observed = listing(self._structure.dag.names(largest.observed))
        work = f"the evidence on {observed}" if observed else "the moments"
        results = sum(block.result_bytes for block in blocks)
        budget.require(largest.memory + results - largest.result_bytes, work, USE_SAMPLING)
        return budget.less(2 * results, work, USE_SAMPLING)  # The answers hold copies.

    def _sources(self, above: list[GaussianBlock], budget: Budget) -> dict[int, GaussianBlock]:
        """For each wanted group, a block above the evidence that holds it, or else a new one."""
        block_of = {node: block for block in above for node in block.nodes}
        sources = {}
        beyond = []
        for i, group in enumerate(self._wanted):
            if not group:
                continue
            block = block_of.get(group[0])
            if block is not None and all(block_of.get(node) is block for node in group):
                sources[i] = block
            else:
                beyond.append(i)
        return sources | self._extended_blocks(beyond, block_of, budget)

    def _extended_blocks(
        self, numbers: list[int], block_of: dict[int, GaussianBlock], budget: Budget
    ) -> dict[int, GaussianBlock]:
        """Blocks for these groups, with their hidden ancestors and the blocks that those are in."""
        dag = self._structure.dag
        hidden_parents = [self._pattern.free(each.continuous) for each in self._structure.families]
        serves: dict[GaussianBlock, Sequence[int]] = {}

        def extended(some: Sequence[int]) -> GaussianBlock:
            targets = {node for i in some for node in self._wanted[i]}
            nodes = reachable(hidden_parents, targets)
            for met in {block_of[node] for node in nodes if node in block_of}:
                nodes.update(met.nodes)
            block = GaussianBlock(self._structure, nodes, self._pattern, targets)
            serves[block] = some
            return block

        ordered = sorted(numbers, key=lambda i: max(dag.ranks[node] for node in self._wanted[i]))
        blocks = cover(ordered, extended, budget, lambda i: listing(dag.names(self._wanted[i])))
        return {i: block for block in blocks for i in serves[block]}

    def run(self, net: Network, evidence: Evidence) -> dict[GaussianBlock, Moments]:
        """Each block's result."""
        return {block: block.run(net, evidence) for block in self.blocks}

    def likelihoods(
        self, results: dict[GaussianBlock, Moments], evidence: Evidence
    ) -> list[LogWeights]:
        """The log likelihoods of the continuous and the soft evidence: (scope..., rows)."""
        tables = [
            reduce(np.add, alike([results[block].weight for block in blocks]))
            for blocks in self._by_scope.values()
        ]
        for node in self._soft:
            tables.append(np.repeat(evidence.soft[node][:, None], evidence.count, axis=1))
        return tables
