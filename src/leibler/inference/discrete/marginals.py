"""Marginals of the discrete part of a network, given evidence or none."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from leibler.core.arrays import ROWS, Bools, Floats, Scope, expand, first_index, log
from leibler.core.errors import InexactError, UndefinedError, listing
from leibler.core.memory import Budget
from leibler.graph.walks import reachable
from leibler.inference.cover import USE_SAMPLING, cover
from leibler.inference.discrete.contraction import LINEAR, LOGARITHMIC, Arithmetic, run
from leibler.inference.discrete.join_tree import Elimination, Factor
from leibler.inference.masses import LogWeights, alike, log_part, relative_to, unless_outweighed
from leibler.network import Conditional, Network
from leibler.network.evidence import Evidence

# No message exceeds 1, so what underflows is negligible beside a total above this.
SAFE_PROBABILITY = 1e-200


class Group(Elimination):
    """A plan for some scopes, on their ancestors and those of the evidence alone.

    With `chosen`, it is a plan for the jointly most probable states of those nodes.
    """

    def __init__(self, problem: "Marginals", wanted: list[Scope], chosen: Scope = ()) -> None:
        net, evidence = problem.net, problem.evidence
        self.problem, self.wanted = problem, wanted
        self._traced = bool(chosen)
        self.chosen = frozenset(problem.varying(chosen))
        needed = problem.observed_ancestry | reachable(
            net.dag.parent_indices, chain(chosen, *wanted)
        )
        require_exact(net, needed, evidence)
        self.nodes, factors = [], []
        for node in needed:
            if net.sizes[node] > 1 and (
                free := problem.varying(scope := net.conditionals[node].scope)
            ):
                self.nodes.append(node)
                sliced = len(free) < len(scope) and len(evidence.free(scope)) < len(scope)
                sliced = sliced or net.conditionals[node].predictor is not None
                factors.append(
                    Factor(
                        (*free, ROWS) if sliced else free,
                        ROWS if chosen or node in evidence.known else node,
                    )
                )
        self._indicated = [node for node in evidence.partial if net.sizes[node] > 1]
        factors += [Factor((node, ROWS)) for node in self._indicated]
        factors += [Factor((*problem.varying(scope), ROWS)) for scope in problem.likelihoods]
        self._with_rows = [ROWS in factor.scope for factor in factors]
        some_summed = not self.chosen.issuperset(problem.varying(tuple(needed)))
        last = self.chosen if some_summed else ()
        super().__init__(factors, wanted, net.sizes, problem.budget, evidence.count, last)

    @cached_property
    def memory(self) -> float:
        return self.memory_for(self.problem.entry_bytes, logs=self._traced, traced=self._traced)

    def tables(
        self, evidence: Evidence, likelihoods: Sequence[LogWeights], arithmetic: Arithmetic
    ) -> list[Floats]:
        """The factors that the program starts from. `likelihoods` are logarithms."""
        if arithmetic is not LINEAR:
            needed = self.memory_for(self.problem.entry_bytes, logs=True, traced=self._traced)
            self.problem.budget.require(
                needed, "working on logarithms, as tiny probabilities need", USE_SAMPLING
            )
        tables = []
        for node, sliced in zip(self.nodes, self._with_rows, strict=False):
            family = self.problem.net.conditionals[node]
            if sliced:
                tables.append(
                    _squeezed(family.probabilities(evidence, logs=arithmetic is not LINEAR))
                )
            else:
                tables.append(
                    (family.table if arithmetic is LINEAR else log(family.table)).squeeze()
                )
        for node in self._indicated:
            codes = evidence.partial[node]
            fits = (
                np.arange(self.problem.net.sizes[node], dtype=codes.dtype)[:, None] == codes
            ) | (codes < 0)
            tables.append(
                fits.astype(float) if arithmetic is LINEAR else np.where(fits, 0.0, -np.inf)
            )
        if arithmetic is LINEAR:
            # Where each table's own best count of matches can be had at once, no others count. Where
            # they cannot, the total is 0, and the plan is run again on logarithms.
            return tables + [_squeezed(np.exp(unless_outweighed(table))) for table in likelihoods]
        return alike(tables + [_squeezed(table) for table in likelihoods])


def _squeezed(table: Floats) -> Floats:
    """Without the axes of one-state nodes, but with that of the rows."""
    return table.reshape([size for size in table.shape[:-1] if size > 1] + [table.shape[-1]])


class Marginals:
    """A plan for the posterior of each scope, given evidence with this pattern of known nodes.

    `likelihoods` are the scopes of further tables that the evidence brings.
    """

    def __init__(
        self,
        net: Network,
        scopes: Sequence[Scope],
        budget: Budget,
        evidence: Evidence,
        likelihoods: Sequence[Scope],
    ) -> None:
        self.net = net
        self.evidence = evidence
        self.likelihoods = likelihoods
        self._scopes = scopes
        self.observed_ancestry = reachable(
            net.dag.parent_indices, [*evidence.columns, *evidence.soft]
        )
        require_exact(net, self.observed_ancestry, evidence)
        sds = (net.conditionals[node].sd for node in evidence.columns)
        # A ranked weight takes 16 bytes, and the plain one that it is made from 8 more.
        self.entry_bytes = 24 if any(sd is not None and not sd.all() for sd in sds) else 8
        sizes = {key: math.prod(net.shape(key)) for key in self._keys.values()}
        largest = max(sizes, key=sizes.__getitem__, default=())
        work = f"an exact answer for {listing(net.dag.names(largest)) or 'this evidence'}"
        self.budget = budget.less(self.entry_bytes * sum(sizes.values()), work, USE_SAMPLING)

    def varying(self, scope: Scope) -> Scope:
        known, sizes = self.evidence.known, self.net.sizes
        return tuple([node for node in scope if sizes[node] > 1 and node not in known])

    @cached_property
    def _keys(self) -> dict[Scope, Scope]:
        return {scope: tuple(sorted(self.varying(scope))) for scope in self._scopes}

    @cached_property
    def groups(self) -> list[Group]:
        net, rank = self.net, self.net.dag.ranks.__getitem__
        total: list[Scope] = [()] if self.observed_ancestry else []
        wanted, riders = list[Scope](), list[Scope]()
        for last, key in sorted(
            (max(map(rank, key)), key) for key in set(self._keys.values()) if key
        ):
            family = net.conditionals[net.dag.order[last]]
            # Every group holds the families above the evidence, so scopes within those need no group of their own.
            rides = family.node in self.observed_ancestry and set(key).issubset(family.scope)
            (riders if rides else wanted).append(key)
        if riders or (total and not wanted):
            wanted.insert(0, ())
        return cover(
            range(len(wanted)),
            lambda part: Group(
                self, [key for i in part for key in ([wanted[i]] if wanted[i] else riders)] + total
            ),
            self.budget,
            lambda i: listing(net.dag.names(wanted[i])) or "this evidence",
        )

    def constants(
        self, evidence: Evidence, likelihoods: Sequence[LogWeights]
    ) -> tuple[Floats, list[LogWeights]]:
        """The part of each row's log probability that needs no elimination, and the likelihoods less their peaks."""
        offset = np.zeros(evidence.count)
        for node in evidence.known:
            if self.net.sizes[node] and not self.varying(
                (family := self.net.conditionals[node]).scope
            ):
                offset += family.probabilities(evidence, logs=True).reshape(-1)
        scaled = []
        for table in likelihoods:
            peak = table.max(tuple(range(table.ndim - 1)))
            offset += log_part(peak)
            scaled.append(relative_to(table, peak))
        return offset, scaled

    def run(
        self, evidence: Evidence, likelihoods: Sequence[LogWeights], logs: bool
    ) -> tuple[Floats, list[Floats]]:
        """The log probability of the evidence, and each posterior over the scope's free nodes and the rows.

        With `logs` the posteriors are logarithms too. They are all zero in a row that is impossible.
        """
        offset, scaled = self.constants(evidence, likelihoods)
        arithmetic = LOGARITHMIC if logs else LINEAR
        found: dict[Scope, Floats] = {(): np.array([arithmetic.one])}
        for group in self.groups:
            slots = run(group.program, group.tables(evidence, scaled, arithmetic), arithmetic)
            for key, slot in zip(group.wanted, group.program.results, strict=True):
                found[key] = expand(slots[slot], group.program.scopes[slot], (*key, ROWS))
            del slots
        total = found[()]
        if not logs and (total < SAFE_PROBABILITY).any():
            found.clear()
            evidence_logs, posteriors = self.run(evidence, likelihoods, logs=True)
            return evidence_logs, [np.exp(table) for table in posteriors]
        if self.observed_ancestry:
            for key, table in found.items():
                found[key] = unless_outweighed(relative_to(table, total)) if logs else table / total
        tables = [
            expand(found[self._keys[scope]], self._keys[scope], evidence.free(scope))
            for scope in self._scopes
        ]
        return offset + (log_part(total) if logs else np.log(total)), tables


def require_exact(
    net: Network, nodes: Iterable[int], evidence: Evidence, instead: str = "estimate_marginals"
) -> None:
    """Refuse if one of these nodes is a GP node with a parent that is not observed."""
    for node in nodes:
        if (predictor := net.conditionals[node].predictor) and (
            hidden := evidence.free(predictor.inputs)
        ):
            raise InexactError(
                f"there is no exact answer: it depends on the GP node {net.nodes[node]!r}, whose parent "
                f"{net.nodes[hidden[0]]!r} is not observed; use {instead}"
            )


def marginal_tables(
    net: Network, scopes: Sequence[Scope], budget: Budget, logs: bool = False
) -> Iterator[Floats]:
    """The joint distribution on each scope, or its logarithm, which never underflows.

    They are found a batch at a time, so a caller that keeps them must count their memory itself.
    """
    nothing = Evidence()
    previous = 0  # The caller still has the last table while the next batch is found.
    for batch in budget.batches(scopes, lambda scope: 8 * math.prod(net.shape(scope))):
        rest = budget.less(previous, "keeping a table of probabilities")
        for table in Marginals(net, batch, rest, nothing, ()).run(nothing, (), logs)[1]:
            yield table[..., 0]
            previous = table.nbytes


def may_underflow(net: Network) -> bool:
    """Whether a configuration could have a probability too small to be told from zero."""
    tables = (family.table for family in net.conditionals if family.sd is None)
    return sum(math.log(table.min(where=table > 0, initial=1)) for table in tables) < math.log(
        SAFE_PROBABILITY
    )


def possible(net: Network, scopes: Sequence[Scope], budget: Budget) -> Iterator[Bools]:
    """The configurations of each scope whose probability is above zero, however slightly."""
    logs = bool(scopes) and may_underflow(net)
    return (
        table > (-np.inf if logs else 0) for table in marginal_tables(net, scopes, budget, logs)
    )


def reached_undefined(
    net: Network, families: Sequence[Conditional], budget: Budget
) -> list[tuple[Conditional, Scope]]:
    """The families with an undefined configuration to which `net` gives any probability, and that one."""
    # Ancestors first: what lies below an undefined row is reached only through its stand-in.
    doubtful = [(family, family.undefined) for family in families if family.undefined is not None]
    doubtful.sort(key=lambda pair: net.dag.depths[pair[0].node])
    masks = possible(net, [family.discrete for family, _ in doubtful], budget)
    faults = (
        (family, undefined & mask)
        for (family, undefined), mask in zip(doubtful, masks, strict=True)
    )
    return [(family, first_index(fault)) for family, fault in faults if fault.any()]


def require_defined(
    net: Network, families: Sequence[Conditional], budget: Budget, whose: str = ""
) -> None:
    """Refuse if `net` gives any probability to an undefined configuration of these families."""
    if faults := reached_undefined(net, families, budget):
        raise undefined_error(net, *faults[0], whose)


def undefined_error(
    net: Network, family: Conditional, position: Sequence[int], whose: str = ""
) -> UndefinedError:
    return UndefinedError(
        f"{net.describe(family.node, family.discrete, position)} is undefined{whose and f' in {whose}'}, and "
        "the answer depends on it; give it parameters, for example by fitting with a prior"
    )
