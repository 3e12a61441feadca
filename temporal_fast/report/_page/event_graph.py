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

from ...text import DCT, INVERSE_LABEL, Document
from .markup import counted, percent, phrase, section

ROW_HEIGHT = 24
_GUTTER = 64
_MOST_ROWS, _OVERVIEW_ROWS = 40, 24
_MOST_RELATIONS_WRITTEN = 6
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


class Graph:
    """A document's nodes and links, with every link of the creation time turned towards it."""

    def __init__(self, document: Document, attention: np.ndarray | None) -> None:
        events, times, links = document.events or [], document.times or [], document.links or []
        mentions = dict(enumerate([mention[:2] for mention in (*events, *times)], 1))
        self.names = {node: phrase(document.text, *span) for node, span in mentions.items()}
        self.order = sorted(mentions, key=mentions.__getitem__)
        self.num_events, self.attends = len(events), attention is not None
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

    def overview(self) -> list[int]:
        """The nodes that the creation time attends to most, and the times that they link to.

        Weights compare only within a type of link, so the types take turns.
        """
        ranks: dict[int, int] = {}
        seen: Counter[str] = Counter()
        spokes = [(node, edge) for node in self.order for edge in self.spokes[node]]
        for node, edge in sorted(spokes, key=lambda s: -s[1].forward) if self.attends else ():
            ranks.setdefault(node, seen[edge.label])
            seen[edge.label] += 1
        chosen = set(sorted(self.order, key=lambda n: ranks.get(n, math.inf))[:_OVERVIEW_ROWS])
        times = {e.target for n in chosen for e in self.arcs[n] if e.target > self.num_events}
        chosen.update(sorted(times)[: _MOST_ROWS - _OVERVIEW_ROWS])
        return [node for node in self.order if node in chosen]

    def draw(self, nodes: Sequence[int]) -> str:
        rows = {node: row for row, node in enumerate(nodes)}
        shapes = [
            self._arc(node, edge, rows[node], rows[edge.target])
            for node in nodes
            for edge in self.arcs[node]
            if edge.target in rows
        ]
        shapes += [f'<circle cx="{_GUTTER - 4}" cy="{_y(row)}" r="2.5"/>' for row in rows.values()]
        return (
            f'<div class="graph"><svg width="{_GUTTER}" height="{len(nodes) * ROW_HEIGHT}" '
            f'aria-hidden="true">{"".join(shapes)}</svg><ol>{"".join(map(self._row, nodes))}</ol>'
            '<div class="rail"><span>creation time</span></div></div>'
        )

    def _arc(self, source: int, edge: Edge, row: int, other_row: int) -> str:
        x, start, end = _GUTTER - 4, _y(row), _y(other_row)
        bend = x * (1 - 1.3 * math.tanh(0.2 * abs(row - other_row) ** 0.75 + 0.1))
        weight = (edge.forward + edge.backward) / 2 if self.attends else 0.5
        tooltip = f"{self.names[source]}: {self._relation(edge)}"
        if self.attends:
            tooltip += f"; attention {percent(edge.forward)}, and {percent(edge.backward)} back"
        return (
            f'<path d="M{x} {start}C{bend:.0f} {start} {bend:.0f} {end} {x} {end}" '
            f'stroke-width="{0.6 + 1.4 * weight:.2f}" stroke-opacity="{0.15 + 0.65 * weight:.2f}">'
            f"<title>{tooltip}</title></path>"
        )

    def _relation(self, edge: Edge) -> str:
        joint = " as" * (edge.label == "SIMULTANEOUS")
        return f"{_RELATIONS[edge.label]}{joint} “{self.names[edge.target]}”"

    def _row(self, node: int) -> str:
        kind, arcs = "event" if node <= self.num_events else "time", self.arcs[node]
        relations = ", ".join(map(self._relation, arcs[:_MOST_RELATIONS_WRITTEN]))
        relations += ", …" * (len(arcs) > _MOST_RELATIONS_WRITTEN)
        return (
            f'<li><span class="node" title="{self.names[node]} {relations}">'
            f'<bdi class="{kind}">{self.names[node]}</bdi> <small>{relations}</small></span>'
            f"{''.join(map(self._spoke, self.spokes[node]))}</li>"
        )

    def _spoke(self, edge: Edge) -> str:
        strength = (edge.forward / (self.heaviest or 1)) ** 0.6 if self.attends else 0.2
        weight = f" <b>{percent(edge.forward)}</b>" * self.attends
        return (
            f'<span class="spoke"><span>{_RELATIONS[edge.label]}{weight}</span>'
            f'<i style="height:{1 + 8 * strength:.1f}px;opacity:{0.3 + 0.7 * strength:.2f}"></i>'
            "</span>"
        )


def _y(row: int) -> int:
    return row * ROW_HEIGHT + ROW_HEIGHT // 2


def event_graph(document: Document, attention: np.ndarray | None) -> str:
    """The graph. A large one shows its most attended part, and the whole on a click."""
    graph, title = Graph(document, attention), "Events, times and their links"
    if not graph.order:
        return section("graph", title, "No events or times were found, so there is no graph.")
    note = "Arcs link events and times; bars link them to the creation time. "
    note += (
        "Heavier lines got more attention. A node shares 100% among its links of each type."
        if graph.attends
        else "This model has no edge attention, so all are drawn alike."
    )
    times = len(graph.order) - graph.num_events
    total = f"{counted(graph.num_events, 'event')} and {counted(times, 'time')}"
    if len(graph.order) <= _MOST_ROWS:
        return section("graph", title, note, graph.draw(graph.order))
    part = "most attended, by type of link," if graph.heaviest else "first"
    return section(
        "graph",
        title,
        f"{note} These are the {part} of {total}.",
        graph.draw(graph.overview()),
        f"<details><summary>All {total}</summary>{graph.draw(graph.order)}</details>",
    )
