"""The relations that follow from a document's links."""

import numpy as np

from ...text import Document
from .._decoding.links import labels_by_pair
from .._network.relations import RELATIONS

UNKNOWN = -100


def link_table(document: Document) -> np.ndarray:
    """`[nodes, nodes]`: the index in `RELATIONS` of each link, read both ways, or `UNKNOWN`."""
    count = 1 + len(document.events or ()) + len(document.times or ())
    table = np.full((count, count), UNKNOWN, np.int8)
    for pair, label in labels_by_pair(document.links or []).items():
        table[pair] = RELATIONS.index(label)
    return table


def relation_table(document: Document, links: np.ndarray) -> np.ndarray:
    """`links`, with the pairs that are marked vague and each order that the links imply.

    SIMULTANEOUS implies nothing, since corpora use it for any overlap. Nor does a contradiction.
    """
    inside = _transitive((links == RELATIONS.index("IS_INCLUDED")) | np.eye(len(links), dtype=bool))
    before = _transitive(_product(_product(inside, links == RELATIONS.index("BEFORE")), inside.T))
    before &= ~before.T & (links == UNKNOWN)
    table = links.copy()
    table[before], table[before.T] = RELATIONS.index("BEFORE"), RELATIONS.index("AFTER")
    for source, target in document.metadata.get("vague_links", ()):
        table[source, target] = table[target, source] = RELATIONS.index("VAGUE")
    return table


def _product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.astype(np.float32) @ second.astype(np.float32) > 0


def _transitive(relation: np.ndarray) -> np.ndarray:
    while ((wider := relation | _product(relation, relation)) != relation).any():
        relation = wider
    return relation
