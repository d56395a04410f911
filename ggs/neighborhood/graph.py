"""Graphs as spaces for the Neighborhood Sampler."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.errors import SamplerError, density_error, show
from ggs.generalized._states import StateDensity, copy_of
from ggs.generalized.enumeration import Law
from ggs.generalized.kernel import Rng
from ggs.generalized.monitored import objects
from ggs.generalized.trace import PythonState
from ggs.model.density import as_number, refuse
from ggs.model.undefined import Undefined
from ggs.neighborhood._neighborhood import NODE, Nodes
from ggs.neighborhood.spaces import ENDLESS, Walk
from ggs.results.diagnostics import mean_error
from ggs.results.trace import Trace
from ggs.run.kernel import Criterion

MAX_NODES = 2**31 - 1
_CUTS = (np.arange(10) + 0.5) / 10  # shares of the weight at which visits are compared
_ERRORS = 4  # standard errors by which they may miss, as there are up to forty comparisons
_CERTAIN = 1 - 1e-4  # a node with this share may well hold every draw of a run
_SLACK = 0.01  # of probability, by which the visits to a set of nodes may always miss


class Graph:
    """Neighborhoods that are a node and the nodes adjacent to it.

    The graph must be undirected and connected. Edge weights, self-loops and repeated edges make no
    difference.

    Parameters
    ----------
    adjacency
        A square SciPy sparse matrix or array, whose nodes are 0, 1, ...; a NetworkX graph or a dict
        of each node's neighbours; or a function that lists a state's neighbours.
    """

    def __init__(self, adjacency: Any) -> None:
        self._neighbors = adjacency if callable(adjacency) else None
        if self._neighbors is not None:
            return
        from scipy import sparse

        self._index: dict[Any, int] | None = None
        self._labels: Sequence[Any]
        adjacency = getattr(adjacency, "adj", adjacency)  # of a NetworkX graph
        if isinstance(adjacency, Mapping) and not sparse.issparse(adjacency):
            self._labels = list(adjacency)
            self._index = {label: i for i, label in enumerate(self._labels)}
            edges = _from_mapping(adjacency, self._index)
        else:
            edges = _from_matrix(adjacency)
            self._labels = range(edges.shape[0])
        if not self._labels:
            raise ValueError("the graph has no nodes")
        edges = edges + sparse.eye_array(len(self._labels), dtype=bool, format="csr")
        edges.sort_indices()
        self._check_symmetric(edges)
        everywhere = np.ones(len(self._labels), bool)
        self._outward = self._check_connected(edges, everywhere, "the graph is not connected")
        self._edges = edges
        self._members = edges.indices.astype(np.int32, copy=False)
        sizes = np.diff(edges.indptr)
        self._widest = int(sizes.max())
        self._nodes = np.empty(len(sizes), NODE)
        self._nodes["start"], self._nodes["size"] = edges.indptr[:-1], sizes
        self._nodes["log_size"], self._nodes["log_weight"] = np.log(sizes), np.nan
        self._draws: NDArray[Any] | None = None  # each node as it appears in a trace
        if self._index is not None:
            whole = all(isinstance(one, numbers.Integral) and abs(one) < 2**63 for one in adjacency)  # type: ignore[operator]
            self._draws = np.array(self._labels, np.int64) if whole else objects(self._labels)

    def _check_symmetric(self, edges: Any) -> None:
        mirror = edges.T.tocsr()
        if (edges.indptr != mirror.indptr).any() or (edges.indices != mirror.indices).any():
            a, b = (show(self._labels[int(ends[0])]) for ends in (edges > mirror).nonzero())
            raise SamplerError(
                f"the graph must be symmetric, but has an edge from node {a} to node {b} and none "
                "back; add the transpose, or use to_undirected()"
            )

    def _check_connected(self, edges: Any, wanted: NDArray[np.bool_], fault: str) -> Any:
        """Return the nodes in order of distance from the first that is wanted."""
        from scipy.sparse import csgraph

        first = int(wanted.argmax())
        missed = wanted.copy()
        reached = csgraph.breadth_first_order(edges, first, return_predecessors=False)
        missed[reached] = False
        if missed.any():
            a, b = (show(self._labels[i]) for i in (first, int(missed.argmax())))
            raise SamplerError(f"{fault}: a chain at node {a} can never reach node {b}")
        return reached

    def _find(self, node: Any) -> int:
        try:
            if self._index is not None:
                return self._index[node]
            if 0 <= node < len(self._labels) and node == int(node):
                return int(node)
        except (KeyError, TypeError, ValueError):
            pass
        raise ValueError(f"the graph has no node {show(node)}")


def _from_matrix(adjacency: Any) -> Any:
    from scipy import sparse

    stored = bool(sparse.issparse(adjacency))
    matrix: Any = adjacency if stored else np.asarray(adjacency)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise TypeError(
            "a graph must be a square matrix of numbers, a NetworkX graph, a dict of neighbours "
            f"or a function, not {show(adjacency)}"
        )
    if matrix.shape[0] > MAX_NODES:
        raise ValueError(f"a graph may have at most {MAX_NODES:,} nodes")
    if stored and matrix.nnz < matrix.shape[0] - 1:
        # Found before anything is allocated for each of what may be billions of nodes.
        linked = set(np.concatenate(matrix.nonzero()).tolist())
        alone = next((i for i in range(matrix.shape[0]) if i not in linked), None)
        if alone is not None:
            raise SamplerError(f"the graph is not connected: node {alone} has no edges")
    edges = sparse.csr_array(matrix.astype(bool))
    edges.check_format(full_check=True)
    edges.eliminate_zeros()
    edges.sum_duplicates()
    return edges


def _from_mapping(adjacency: Mapping[Any, Any], index: dict[Any, int]) -> Any:
    from scipy import sparse

    for node in index:
        if copy_of(node) not in index:  # users' functions are given copies
            raise TypeError(
                f"node {show(node)} equals nothing but itself; label the nodes with numbers, "
                "strings, tuples or frozen dataclasses (see convert_node_labels_to_integers)"
            )
    try:
        rows = [[index[other] for other in adjacency[node]] for node in index]
    except KeyError as error:
        raise SamplerError(f"node {error} is a neighbour but has no neighbours itself") from None
    starts = np.cumsum([0, *map(len, rows)])
    ends = np.fromiter(itertools.chain.from_iterable(rows), np.int32, starts[-1])
    edges = sparse.csr_array((np.ones(len(ends), bool), ends, starts), (len(rows), len(rows)))
    edges.sum_duplicates()
    return edges


def _normalised(log_weights: Vector) -> Vector:
    weights: Vector = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


class GraphWalk(Walk):
    patience = (ENDLESS, 100_000)

    def __init__(self, log_weights: Any, graph: Graph, moves: int, reduce: bool) -> None:
        self._graph, self._nodes = graph, graph._nodes
        self.compiled = not callable(log_weights)
        super().__init__(None if self.compiled else log_weights, moves, reduce)
        if self.compiled:
            self._nodes = graph._nodes.copy()
            self._nodes["log_weight"] = table = self._table(log_weights)
            chances = _normalised(table)
            self._cumulative = chances.cumsum()
            self.may_stand_still = bool(chances.max() > _CERTAIN)

    def _table(self, log_weights: Any) -> Vector:
        graph, labels = self._graph, self._graph._labels
        if hasattr(log_weights, "keys"):
            try:
                log_weights = [log_weights[label] for label in labels]
            except KeyError as error:
                raise ValueError(f"node {error} has no log weight") from None
        elif graph._draws is not None and graph._draws.dtype != object:
            numbered = np.arange(len(labels))
            if (graph._draws != numbered).any() and (np.sort(graph._draws) == numbered).all():
                raise ValueError(
                    "this graph lists its nodes out of order, so an array of log weights is "
                    "ambiguous; give dict(enumerate(array)) or dict(zip(graph, array))"
                )
        if isinstance(log_weights, np.ndarray) and type(log_weights) is not np.ndarray:
            log_weights = [as_number(one) for one in log_weights]  # with its mask or its unit
        table = np.asarray(log_weights)
        if table.dtype.kind not in "iuf" or not table.shape == (len(labels),):
            raise ValueError(
                f"the log weights must be a function, a dict, or {len(labels):,} numbers, one a "
                f"node; these have shape {table.shape} and type {table.dtype}"
            )
        if not (proper := table < np.inf).all():
            refuse(labels[int(proper.argmin())], table[proper.argmin()])
        if not (positive := table > -np.inf).any():
            raise density_error("the log weight is -inf at {point} and every other node", labels[0])
        if not positive.all():
            # A step passes over one node of weight zero, or three with two moves.
            near = positive if self.moves == 1 else graph._edges @ positive
            usable = graph._edges.multiply(near[:, None]).tocsr()
            usable.eliminate_zeros()
            graph._check_connected(usable + usable.T, positive, "weights of zero cut the graph")
        return table.astype(float)

    def log_density(self, x: Any) -> float:
        node = self._graph._find(x)
        if self.compiled:
            return float(self._nodes["log_weight"][node])
        return super().log_density(self._graph._labels[node])

    def first_point(self, x0: Any, rng: Rng) -> Any:
        if x0 is not None:
            return x0
        if not self.compiled:
            raise ValueError("give a node to start from")
        level = (1 - rng.random()) * self._cumulative[-1]
        return self._graph._labels[int(self._cumulative.searchsorted(level))]

    def stored(self, point: Any) -> Any:
        return self._graph._find(point)

    def point(self, state: PythonState) -> Any:
        return self._graph._labels[state.x]

    def walk(self, state: PythonState, rng: Rng, draws: int, thin: int) -> tuple[Any, Vector]:
        graph, points = self._graph, np.empty(draws, np.int64)
        density = None if self.compiled else state.density_of(self.function)
        space = Nodes(
            self._nodes, graph._members, graph._widest, density, graph._labels,
            self.moves, state.x, state.log_density, points,
        )  # fmt: skip
        values = space.run(rng, draws, thin, self.reduce, self.limit)
        state.x, state.log_density = space.x, space.log_density
        state.evaluations += space.evaluations
        return points if graph._draws is None else graph._draws[points], values

    def members(self, x: Any) -> Law:
        graph = self._graph
        start, size = self._nodes[["start", "size"]][graph._find(x)].item()
        return [(graph._labels[i], 1 / size) for i in graph._members[start : start + size].tolist()]

    def criteria(self) -> list[Criterion]:
        return [Criterion("visits match weights", self._missed_modes)]

    def _missed_modes(self, trace: Trace, ess: float) -> dict[str, float]:
        """Compare the visits with the weights: R-hat cannot see a mode that every chain missed."""
        graph, labels = self._graph, self._graph._labels
        if self.compiled:
            table = self._nodes["log_weight"]
        elif len(labels) <= trace.evaluations:  # so this at most doubles the cost
            # The chains would have raised at an undefined node beside them.
            density = StateDensity(self.function, Undefined(), warming=True)
            table = self._table({label: density(label) for label in labels})
            trace.evaluations += len(labels)
        else:
            return {}
        visits, chances = trace.draws, _normalised(table)
        if graph._index is not None:
            visits = np.reshape([graph._index[x] for x in visits.ravel().tolist()], visits.shape)
        shares = np.bincount(visits.ravel(), minlength=len(labels)) / visits.size
        # A missed mode is heavier than the rest, or lies at its own distance from the first node.
        for order in (np.argsort(table), graph._outward):
            exact, seen = chances[order].cumsum(), shares[order].cumsum()
            cuts = exact.searchsorted(_CUTS)
            for cut in np.unique(np.r_[cuts, np.maximum(cuts - 1, 0)]):
                if (miss := abs(seen[cut] - exact[cut])) > _SLACK:
                    inside = np.zeros(len(labels))
                    inside[order[: cut + 1]] = 1
                    if miss > _ERRORS * mean_error(inside[visits])[0]:
                        node = int((chances - shares).argmax())
                        return {
                            f"the visits miss the weights by {miss:.2g} (node {show(labels[node])} "
                            f"has {shares[node]:.2g} of them, not {chances[node]:.2g})": 2
                        }
        return {}

    def settings(self) -> dict[str, Any]:
        edges = [self._nodes["size"], self._graph._members]
        return {"graph": edges, "log weights": self._nodes["log_weight"]}
