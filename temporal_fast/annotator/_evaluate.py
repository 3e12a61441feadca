"""Scores of an annotator, from raw text, against labelled documents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, tee

import numpy as np

from .._errors import InputError
from ..text import DCT, Document, validate
from ..text._ragged import span_array
from ..training import metrics
from ._annotator import Annotator
from ._decoding.links import labels_by_pair
from ._network.segments import covered

Counts = Iterator[tuple[str, int, int, int]]
"""The name of a measure, and its numbers of right, predicted and gold items."""


def evaluate_annotator(
    annotator: Annotator, documents: Iterable[Document]
) -> dict[str, dict[str, float]]:
    """Annotates each document's bare text, and scores every layer that the document has.

    Returns:
        Precision, recall, F1 and support for each of these measures that applies:

        - "tokens", "sentences", "tags" and "heads", as in the CoNLL 2018 shared task: a token must
          have its exact span before its tag or head can be right.
        - "events" and "times", matched one to one by overlap.
        - "links": both ends overlap the gold ones, and the label is right.
        - "links, gold mentions": the same when the annotator is given the events and times.
        - "link labels, gold pairs": it is also told which pairs to label. Pairs that the corpus
          calls vague count, and are always wrong, since no link has such a label.
        - "relations, gold pairs", where the corpus has vague pairs: the same with VAGUE as an
          answer, which is also that for every pair that the network does not consider.
    """
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3, np.int64))
    golds, copies = tee(documents)
    predictions = annotator.predict_stream(Document(gold.text, id=gold.id) for gold in copies)
    for gold, predicted in zip(golds, predictions, strict=True):
        validate(gold)
        for name, *counts in (*_syntax(gold, predicted), *_temporal(gold, predicted, annotator)):
            totals[name] += counts
    scores = {
        name: metrics.precision_recall_f1(*row.tolist()) for name, row in totals.items() if row[2]
    }
    if not scores:
        raise InputError("no document has tags, heads, events or times to score against")
    return scores


def _syntax(gold: Document, predicted: Document) -> Counts:
    if gold.tags is None and gold.heads is None:
        return
    found = _syntax_items(predicted)
    for name, items in _syntax_items(gold).items():
        yield name, len(items & found[name]), len(found[name]), len(items)


def _syntax_items(document: Document) -> dict[str, set]:
    spans = [tuple(span) for span in document.spans or ()]
    items: dict[str, set] = {"tokens": set(spans)}
    if document.sentence_starts is not None:
        borders = pairwise([*document.sentence_starts, len(spans)])
        items["sentences"] = {(spans[first][0], spans[end - 1][1]) for first, end in borders}
    if document.tags is not None:
        items["tags"] = set(zip(spans, document.tags, strict=True))
    if document.heads is not None:
        heads = [spans[head] if head >= 0 else None for head in document.heads]
        items["heads"] = set(zip(spans, heads, strict=True))
    return items


def _temporal(gold: Document, predicted: Document, annotator: Annotator) -> Counts:
    gold_node = {DCT: DCT}
    scored = {DCT}
    found_base = gold_base = 1
    for name in ("events", "times"):
        expected, found = getattr(gold, name), getattr(predicted, name)
        matches = _match(found, expected or [])
        if expected is not None:
            counted = _where_labelled(found, gold) | {ours for ours, _ in matches}
            yield name, len(matches), len(counted), len(expected)
        scored |= {found_base + index for index in _where_labelled(found, gold)}
        gold_node |= {found_base + ours: gold_base + theirs for ours, theirs in matches}
        found_base, gold_base = found_base + len(found), gold_base + len(expected or ())
    if not gold.links:
        return
    labels = labels_by_pair(gold.links)
    linked = {frozenset(pair) for pair in labels}
    support = len(linked)
    scored.update(gold_node)
    links = [link for link in predicted.links or () if scored.issuperset(link[:2])]
    ends = [(gold_node.get(link.source, -1), gold_node.get(link.target, -1)) for link in links]
    right = sum(labels.get(pair) == link.label for pair, link in zip(ends, links, strict=True))
    yield "links", right, len(links), support

    mentions = Document(gold.text, events=gold.events, times=gold.times, id=gold.id)
    links = annotator(mentions).links or []
    right = sum(labels.get(link[:2]) == link.label for link in links)
    yield "links, gold mentions", right, len(links), support

    vague = {frozenset(pair) for pair in gold.metadata.get("vague_links", ())}
    links = annotator._label_candidates(mentions).links or []
    links = [link for link in links if link[:2] in labels or frozenset(link[:2]) in vague]
    right = sum(labels.get(link[:2]) == link.label for link in links)
    yield "link labels, gold pairs", right, len(links), support + len(vague)

    if vague:
        answers = annotator._relate_candidates(mentions)
        considered = {frozenset(pair): label for pair, label in answers.items()}
        right = sum(labels.get(pair) == label for pair, label in answers.items())
        right += sum(considered.get(pair, "VAGUE") == "VAGUE" for pair in vague - linked)
        yield "relations, gold pairs", right, len(vague | linked), len(vague | linked)


def _where_labelled(found: Sequence, gold: Document) -> set[int]:
    """The indices of mentions in the part of the text that the corpus labelled."""
    if "annotated" not in gold.metadata:
        return set(range(len(found)))
    labelled = covered(span_array(gold.metadata["annotated"]), len(gold.text))
    return {index for index, mention in enumerate(found) if labelled[mention.start]}


def _match(found: Sequence, expected: Sequence) -> list[tuple[int, int]]:
    """Pairs the indices of overlapping spans, each at most once, from left to right."""
    ours, theirs = (
        sorted((*span, index) for index, span in enumerate(span_array(spans).tolist()))[::-1]
        for spans in (found, expected)
    )
    matches = []
    while ours and theirs:
        if ours[-1][1] <= theirs[-1][0]:
            ours.pop()
        elif theirs[-1][1] <= ours[-1][0]:
            theirs.pop()
        else:
            matches.append((ours.pop()[2], theirs.pop()[2]))
    return matches
