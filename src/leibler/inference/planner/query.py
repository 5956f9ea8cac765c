"""Posteriors in any network: continuous evidence becomes tables for the discrete engine."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property, reduce

import numpy as np

from leibler.core.arrays import Floats, Ints, Scope, expand, first_index
from leibler.core.errors import listing
from leibler.core.memory import Budget
from leibler.core.moments import Moments
from leibler.graph.walks import components, reachable
from leibler.inference.cover import USE_SAMPLING, cover
from leibler.inference.discrete.contraction import LOGARITHMIC, maximise
from leibler.inference.discrete.marginals import Group, Marginals, undefined_error
from leibler.inference.gaussian.conditioning import Block, Solution, connected_blocks
from leibler.inference.masses import LogWeights, alike, log_part
from leibler.inference.planner.questions import Answer, Question
from leibler.network import Network
from leibler.network.evidence import Evidence


class Query:
    """A plan for some questions, given evidence with one pattern of known and partly known nodes."""

    def __init__(
        self,
        net: Network,
        evidence: Evidence,
        questions: Sequence[Question],
        budget: Budget,
        whole: bool = True,
    ) -> None:
        """With `whole` false, the evidence's probability is not wanted, so it may rest on undefined rows."""
        self.net, self.evidence, self.questions, self.budget = net, evidence, questions, budget
        parents = net.dag.parent_indices
        self._ancestry = reachable(parents, [*evidence.columns, *evidence.soft])
        targets = {node for question in questions for node in evidence.free(question.continuous)}
        self._blocks = [
            Block(net, nodes, evidence, targets)
            for nodes in connected_blocks(net.structure, self._ancestry, evidence.known)
        ]
        self._require_room(self._blocks)
        self._sources = self._plan_moments() if targets else {}
        rest = self._require_room({*self._blocks, *self._sources.values()})
        self._scopes = [
            tuple(dict.fromkeys(question.discrete + self._sources[i].switches))
            if i in self._sources
            else question.discrete
            for i, question in enumerate(questions)
        ]
        self._doubtful = self._doubts(whole)
        self._by_switches: dict[
            Scope, list[Block]
        ] = {}  # Blocks with the same switches make one table.
        for block in self._blocks:
            self._by_switches.setdefault(block.switches, []).append(block)
        likelihoods = [*self._by_switches, *((node,) for node in evidence.soft)]
        scopes = self._scopes + [net.conditionals[node].discrete for node in self._doubtful]
        self._marginals = Marginals(net, scopes, rest, evidence, likelihoods)

    def _require_room(self, blocks: Collection[Block]) -> Budget:
        """What is left beside the blocks' solutions, each of which must be found beside the others."""
        if not blocks:
            return self.budget
        largest = max(blocks, key=lambda block: block.memory)
        work = (
            f"the evidence on {listing(self.net.dag.names(largest.seen))}"
            if largest.seen
            else "the moments"
        )
        kept = sum(block.kept for block in blocks)
        self.budget.require(largest.memory + kept - largest.kept, work, USE_SAMPLING)
        return self.budget.less(2 * kept, work, USE_SAMPLING)  # The answers hold copies.

    def _plan_moments(self) -> dict[int, Block]:
        """The block that gives each question's moments: one of the evidence's, or one extended to reach it."""
        net, evidence = self.net, self.evidence
        home = {node: block for block in self._blocks for node in block.nodes}
        hidden = [evidence.free(question.continuous) for question in self.questions]
        regressors = [evidence.free(family.continuous) for family in net.conditionals]
        sources, beyond = {}, []
        for i, nodes in enumerate(hidden):
            if (
                nodes
                and nodes[0] in home
                and all(home.get(node) is home[nodes[0]] for node in nodes)
            ):
                sources[i] = home[nodes[0]]
            elif nodes:
                beyond.append(i)

        def extended(part: Sequence[int]) -> Block:
            targets = {node for i in part for node in hidden[i]}
            nodes = reachable(regressors, targets)
            for block in {home[node] for node in nodes if node in home}:
                nodes.update(block.nodes)
            parts[block := Block(net, nodes, evidence, targets)] = part
            return block

        parts: dict[Block, Sequence[int]] = {}
        beyond.sort(key=lambda i: max(map(net.dag.ranks.__getitem__, hidden[i])))
        for block in cover(
            beyond, extended, self.budget, lambda i: listing(net.dag.names(hidden[i]))
        ):
            sources |= dict.fromkeys(parts[block], block)
        return sources

    def _doubts(self, whole: bool) -> list[int]:
        """The nodes with undefined configurations that the answers could depend on, ancestors first."""
        net, free = self.net, self.evidence.free
        if all(family.undefined is None for family in net.conditionals):
            return []
        asked = [
            node for question in self.questions for node in question.discrete + question.continuous
        ]
        relevant = self._ancestry | reachable(net.dag.parent_indices, asked)
        if not whole:
            ties = {node: free((node, *net.dag.parent_indices[node])) for node in relevant}
            label = components(ties.values())
            reached = {label[node] for node in free(tuple(asked))}
            relevant = {node for node, tie in ties.items() if tie and label[tie[0]] in reached}
        return [
            node
            for node in net.dag.order
            if node in relevant and net.conditionals[node].undefined is not None
        ]

    @property
    def parts(self) -> list[Block | Group]:
        return [*self._marginals.groups, *{*self._blocks, *self._sources.values()}]

    @property
    def case_bytes(self) -> float:
        """For one row, room to list the largest answer case by case, and to work on those cases."""
        sizes = [
            math.prod(self.net.shape(self.evidence.free(scope)))
            * (10 + len(scope) + 2 * len(question.continuous) ** 2)
            for question, scope in zip(self.questions, self._scopes, strict=True)
        ]
        return 8 * max(sizes, default=0)

    def run(self, evidence: Evidence) -> tuple[Floats, list[Answer]]:
        """The log probability of each row's evidence, and the answers."""
        solved = {
            block: block.solve(evidence) for block in {*self._blocks, *self._sources.values()}
        }
        likelihoods = self._likelihoods(solved, evidence)
        log_evidence, tables = self._marginals.run(evidence, likelihoods, logs=bool(self._doubtful))
        if self._doubtful:
            self._require_defined(evidence, tables[len(self._scopes) :], log_evidence)
            tables = list(map(np.exp, tables))
        answers = []
        for i, (question, scope, weight) in enumerate(
            zip(self.questions, self._scopes, tables, strict=False)
        ):
            answer = Answer.of_table(evidence.free(scope), weight)
            if block := self._sources.get(i):
                picked = [block.targets.index(node) for node in evidence.free(question.continuous)]
                _, mean, root = solved[block]
                mean, root = (
                    expand(x, block.switches, answer.scope)
                    for x in (mean[..., picked], root[..., picked, :])
                )
                answer = Answer(answer.scope, Moments(weight, mean, root))
            answers.append(answer)
        return log_evidence, answers

    def _likelihoods(self, solved: dict[Block, Solution], evidence: Evidence) -> list[LogWeights]:
        sums = [
            reduce(np.add, alike([solved[b].log_likelihood for b in blocks]))
            for blocks in self._by_switches.values()
        ]
        return sums + [
            np.repeat(logs[:, None], evidence.count, axis=1) for logs in evidence.soft.values()
        ]

    def _require_defined(
        self, evidence: Evidence, posteriors: list[Floats], log_evidence: Floats
    ) -> None:
        for node, logs in zip(self._doubtful, posteriors, strict=True):
            family = self.net.conditionals[node]
            assert family.undefined is not None
            met = (
                evidence.gather(family.undefined, family.discrete)
                & (logs > -np.inf)
                & (log_evidence > -np.inf)
            )
            if met.any():
                *position, row = first_index(met)
                states = {v: column[row] for v, column in evidence.known.items()}
                states |= zip(evidence.free(family.discrete), position, strict=True)
                raise undefined_error(
                    self.net, family, [states[parent] for parent in family.discrete]
                )


class Choice(Query):
    """A plan for the jointly most probable states of the questions' discrete nodes.

    Every other unobserved node is summed or integrated out.
    """

    @cached_property
    def _group(self) -> Group:
        chosen = tuple(node for question in self.questions for node in question.discrete)
        group = Group(self._marginals, [()], chosen)
        self._marginals.budget.require(
            group.memory, "the most probable configuration", "ask for marginals instead"
        )
        return group

    @property
    def parts(self) -> list[Block | Group]:
        return [self._group, *(super().parts if self._doubtful else self._blocks)]

    def choose(self, evidence: Evidence) -> tuple[Floats, dict[int, Ints]]:
        """The log probability of each row's evidence with its best states, and those states.

        Nodes that are known, or have a single state, are left out.
        """
        if self._doubtful:
            self.run(evidence)  # Refuses an answer that rests on an undefined configuration.
        solved = {block: block.solve(evidence) for block in self._blocks}
        offset, likelihoods = self._marginals.constants(
            evidence, self._likelihoods(solved, evidence)
        )
        tables = self._group.tables(evidence, likelihoods, LOGARITHMIC)
        best, states = maximise(self._group.program, tables, self._group.chosen, evidence.count)
        return offset + log_part(best), states
