"""The links of a timeline's document, which say what its statuses and its order say."""

from collections.abc import Callable, Sequence

import numpy as np

from ..text import DCT, INVERSE_LABEL, Link
from ._order.order import AFTER, BEFORE, VAGUE
from ._reading.statuses import OVERLAP
from ._reading.time_phrases import Relation, TimePhrase


def agreeing_links(
    proposed: np.ndarray,
    statuses: Sequence[str],
    phrases: Sequence[TimePhrase | None],
    order: Callable[[int, int], str],
) -> list[Link]:
    """Each event's links to the creation time and its own time, and the annotator's pairs.

    A pair gets its label from `order`, and is left out if that cannot tell.
    """
    count, links = len(statuses), []
    for node, (status, phrase) in enumerate(zip(statuses, phrases, strict=True), 1):
        links.append(Link(node, DCT, "INCLUDES" if status == OVERLAP else status))
        if phrase and phrase.relation == Relation.WITHIN and phrase.time == phrase.until:
            links.append(Link(node, 1 + count + phrase.time, "IS_INCLUDED"))
    between_events = proposed[(proposed[:, 1] > DCT) & (proposed[:, 1] <= count)]
    for source, target in zip(*between_events[:, :2].T.tolist(), strict=True):
        if (label := order(source - 1, target - 1)) == VAGUE:
            continue
        if label in (BEFORE, AFTER):
            first, second = (source, target) if label == BEFORE else (target, source)
            # What is still going on starts before another event without being over by then.
            if statuses[first - 1] == OVERLAP and statuses[second - 1] != AFTER:
                label = "INCLUDES" if label == BEFORE else INVERSE_LABEL["INCLUDES"]
        links.append(Link(source, target, label))
    return links
