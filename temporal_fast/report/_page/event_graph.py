"""The event-time graph with its edge attention (Figure 6 of the AD3 paper).

Each event and time has a row, in text order, so that labels never collide however many there are.
Arcs join the rows on the left. The creation time, which nearly every event links to, is a rail on
the right.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._io.templates import percent
from ...text import DCT, INVERSE_LABEL, Document
from .marks import phrase

ROW_HEIGHT = 24
_GUTTER = 64
_DOT_X = _GUTTER - 4
_MOST_ROWS, _OVERVIEW_ROWS = 40, 24
_MOST_RELATIONS_WRITTEN = 6
_CONTRAST = 0.6  # Below 1, so that one heavy spoke leaves the next ones visible.
# How heavy the links of a model without edge attention are drawn, from 0 to 1.
_PLAIN_ARC, _PLAIN_SPOKE = 0.5, 0.2
_RELATIONS = {
    "BEFORE": "before",
    "AFTER": "after",
    "SIMULTANEOUS": "same time",
    "INCLUDES": "includes",
    "IS_INCLUDED": "within",
}


class Edge(NamedTuple):
    """A link to `target`, the target's attention to it, and the source's to its inverse."""

    target: int
    label: str
    forward: float
    backward: float


class Arc(NamedTuple):
    """A link between two rows: a curve from `start` to `end` that bends out to `bend`."""

    start: int
    end: int
    bend: float
    weight: float
    tooltip: str


class Spoke(NamedTuple):
    """A link to the creation time. Its `strength`, from 0 to 1, sets how heavy it is drawn."""

    relation: str
    attention: float
    strength: float


class NodeRow(NamedTuple):
    name: str
    kind: str
    y: int
    relations: str
    spokes: list[Spoke]


class Drawing(NamedTuple):
    rows: list[NodeRow]
    arcs: list[Arc]
    width: int
    height: int
    dot_x: int


class EventGraph:
    """A document's nodes and links, with every link of the creation time turned towards it."""

    def __init__(self, document: Document, attention: np.ndarray | None) -> None:
        events, times, links = document.events or [], document.times or [], document.links or []
        mentions = dict(enumerate([mention[:2] for mention in (*events, *times)], 1))
        self.names = {node: phrase(document.text[a:b]) for node, (a, b) in mentions.items()}
        self.order = sorted(mentions, key=mentions.__getitem__)
        self.num_events, self.num_times = len(events), len(times)
        self.attends = attention is not None and bool(attention.any())
        self.spokes: dict[int, list[Edge]] = defaultdict(list)
        self.arcs: dict[int, list[Edge]] = defaultdict(list)
        weights = [(0.0, 0.0)] * len(links) if attention is None else attention.tolist()
        for (source, target, label), (forward, backward) in zip(links, weights, strict=True):
            if source == DCT:
                source, target, label = target, source, INVERSE_LABEL[label]
                forward, backward = backward, forward
            edges = self.spokes if target == DCT else self.arcs
            edges[source].append(Edge(target, label, forward, backward))
        self.heaviest = max((e.forward for own in self.spokes.values() for e in own), default=0)

    @property
    def is_large(self) -> bool:
        """Whether the page shows the overview, and the whole only on a click."""
        return len(self.order) > _MOST_ROWS

    def overview(self) -> list[int]:
        """The nodes that the creation time attends to most, and the times that they link to.

        Weights compare only within a type of link, so the types take turns.
        """
        ranks: dict[int, int] = {}
        seen: Counter[str] = Counter()
        spokes = [(node, edge) for node in self.order for edge in self.spokes[node]]
        if self.attends:
            for node, edge in sorted(spokes, key=lambda spoke: -spoke[1].forward):
                ranks.setdefault(node, seen[edge.label])
                seen[edge.label] += 1
        chosen = set(sorted(self.order, key=lambda n: ranks.get(n, math.inf))[:_OVERVIEW_ROWS])
        times = {e.target for n in chosen for e in self.arcs[n] if e.target > self.num_events}
        chosen.update(sorted(times)[: _MOST_ROWS - _OVERVIEW_ROWS])
        return [node for node in self.order if node in chosen]

    def draw(self, nodes: Sequence[int]) -> Drawing:
        rows = {node: row for row, node in enumerate(nodes)}
        arcs = [
            self._arc(node, edge, rows[node], rows[edge.target])
            for node in nodes
            for edge in self.arcs[node]
            if edge.target in rows
        ]
        drawn = [self._row(node, row) for node, row in rows.items()]
        return Drawing(drawn, arcs, _GUTTER, len(nodes) * ROW_HEIGHT, _DOT_X)

    def _arc(self, source: int, edge: Edge, row: int, other_row: int) -> Arc:
        weight, tooltip = _PLAIN_ARC, f"{self.names[source]}: {self._relation(edge)}"
        if self.attends:
            weight = (edge.forward + edge.backward) / 2
            tooltip += f"; attention {percent(edge.forward)}, and {percent(edge.backward)} back"
        return Arc(_y(row), _y(other_row), _bend(abs(row - other_row)), weight, tooltip)

    def _relation(self, edge: Edge) -> str:
        words = "same time as" if edge.label == "SIMULTANEOUS" else _RELATIONS[edge.label]
        return f"{words} “{self.names[edge.target]}”"

    def _row(self, node: int, row: int) -> NodeRow:
        kind, arcs = "event" if node <= self.num_events else "time", self.arcs[node]
        relations = [self._relation(edge) for edge in arcs[:_MOST_RELATIONS_WRITTEN]]
        if len(arcs) > _MOST_RELATIONS_WRITTEN:
            relations.append("…")
        spokes = [self._spoke(edge) for edge in self.spokes[node]]
        return NodeRow(self.names[node], kind, _y(row), ", ".join(relations), spokes)

    def _spoke(self, edge: Edge) -> Spoke:
        strength = _PLAIN_SPOKE
        if self.attends:
            strength = (edge.forward / (self.heaviest or 1)) ** _CONTRAST
        return Spoke(_RELATIONS[edge.label], edge.forward, strength)


def _y(row: int) -> int:
    return row * ROW_HEIGHT + ROW_HEIGHT // 2


def _bend(rows_apart: int) -> float:
    """The x of an arc's control points: further out for a longer arc, which stays in the gutter."""
    return _DOT_X * (1 - 1.3 * math.tanh(0.2 * rows_apart**0.75 + 0.1))
