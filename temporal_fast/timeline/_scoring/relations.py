"""Scores of time values, order, factuality and statuses."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...text import DCT, STATUSES, Document, Event, Time
from ...times import TimeExpression, find_times
from ...training import metrics
from .._order.order import AFTER, BEFORE, SIMULTANEOUS, VAGUE
from .._reading.factuality import CERTAIN, factuality_of
from .running import Scores, timelines_of

if TYPE_CHECKING:
    from .._model import Timeline

_ORDER_OF_LABEL = {"INCLUDES": BEFORE, "IS_INCLUDED": AFTER}
_CONFIDENCE_BANDS = 10


def score_times(model: "Timeline", documents: Iterable[Document]) -> Scores:
    """TempEval-3's measures: exact spans, overlapping spans, and those with the same value too."""
    corpus = [one for one in documents if any(time.value for time in one.times or ())]
    counts = np.zeros((2, 5), np.int64)
    for document, timeline in timelines_of(model, corpus, [None] * len(corpus), "time values"):
        alone = find_times(document.text, timeline.written)
        counts += [_time_counts(document.times or [], found) for found in (timeline.times, alone)]
    exact, overlapping, valued, found, gold = counts[0].tolist()
    return {
        "exact span": metrics.precision_recall_f1(exact, found, gold),
        "overlapping span": metrics.precision_recall_f1(overlapping, found, gold),
        "value": metrics.precision_recall_f1(valued, found, gold),
        "value, by tense alone": metrics.precision_recall_f1(*counts[1, 2:].tolist()),
    }


def _time_counts(gold: Sequence[Time], found: Sequence[TimeExpression]) -> list[int]:
    """Each found time matches at most one of the corpus's."""
    unused, exact, overlapping, valued = list(found), 0, 0, 0
    for time in gold:
        match = next((one for one in unused if one.start < time.end and time.start < one.end), None)
        if match:
            unused.remove(match)
            overlapping += 1
            exact += (match.start, match.end) == time[:2]
            valued += match.value is not None and match.value == time.value
    return [exact, overlapping, valued, len(found), len(gold)]


def score_order(model: "Timeline", documents: Iterable[Document]) -> Scores:
    """MATRES's measure, on the corpus's own events and pairs: VAGUE counts as no answer."""
    corpus = [one for one in documents if _event_pairs(one)]
    gold, answers, in_text = [], [], []
    events = (one.events for one in corpus)
    for document, timeline in timelines_of(model, corpus, events, "links between events"):
        for source, target, label in _event_pairs(document):
            gold.append(label)
            answers.append(timeline.order(timeline.events[source], timeline.events[target]))
            in_text.append(BEFORE if source < target else AFTER)

    def scores(predicted: list[str], labels: Sequence[str]) -> dict[str, float]:
        correct = sum(g == p and g in labels for g, p in zip(gold, predicted, strict=True))
        totals = (sum(label in labels for label in side) for side in (predicted, gold))
        return metrics.precision_recall_f1(correct, *totals)

    decided = (BEFORE, AFTER, SIMULTANEOUS)
    return {
        **{label: scores(answers, [label]) for label in (*decided, VAGUE)},
        "timeline": scores(answers, decided),
        "the text's order": scores(in_text, decided),
    }


def _event_pairs(document: Document) -> list[tuple[int, int, str]]:
    links: list[tuple[int, int, str]] = [*(document.links or ())]
    links += [
        (source, target, VAGUE) for source, target in document.metadata.get("vague_links", ())
    ]
    count = len(document.events or ())
    return [
        (source - 1, target - 1, _ORDER_OF_LABEL.get(label, label))
        for source, target, label in links
        if DCT < source <= count and DCT < target <= count
    ]


def score_factuality(model: "Timeline", documents: Iterable[Document]) -> Scores:
    """Whether each event has happened or is happening: it is certain, and not AFTER.

    The labels are `metadata["happened"]`, rows of a start, an end and 1 or 0. The baseline has the
    rules and the verb's tense, without the status model or the network's own estimate.
    """
    corpus = [one for one in documents if one.metadata.get("happened")]
    events = ([Event(*mark[:2]) for mark in one.metadata["happened"]] for one in corpus)
    gold: list[bool] = []
    answers: dict[str, list[bool]] = {"timeline": [], "rules alone": []}
    for document, timeline in timelines_of(model, corpus, events, "labels of what happened"):
        gold += [bool(mark[2]) for mark in document.metadata["happened"]]
        answers["timeline"] += [
            event.factuality == CERTAIN and event.status != AFTER for event in timeline.events
        ]
        parse = timeline._story.parse
        answers["rules alone"] += [
            factuality_of(parse, token) == CERTAIN
            and parse.form(token).tense not in ("will", "would")
            for token in timeline._story.anchors
        ]
    answers["always happened"] = [True] * len(gold)

    def scores(predicted: list[bool]) -> dict[str, float]:
        by_class = metrics.class_scores(gold, predicted, (True, False))
        return {
            "accuracy": metrics.accuracy(gold, predicted),
            "f1, happened": by_class[True]["f1"],
            "f1, did not": by_class[False]["f1"],
            "support": len(gold),
        }

    return {name: scores(predicted) for name, predicted in answers.items()}


def score_statuses(model: "Timeline", documents: Iterable[Document]) -> Scores:
    """Statuses and their calibration, with and without what dates and grammar overrule."""
    corpus = [one for one in documents if any(event.status for event in one.events or ())]
    gold, rows = [], []
    for document, timeline in timelines_of(model, corpus, (d.events for d in corpus), "statuses"):
        alone = model.status.predict(timeline.document)
        for event, ours, own in zip(document.events or (), timeline.events, alone, strict=True):
            if event.status:
                gold.append(STATUSES.index(event.status))
                rows.append(
                    [[one.probabilities[status] for status in STATUSES] for one in (ours, own)]
                )
    labels, probabilities = np.array(gold), np.array(rows)
    return {
        "timeline": _status_scores(labels, probabilities[:, 0]),
        "status model alone": _status_scores(labels, probabilities[:, 1]),
    }


def _status_scores(gold: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    bands = (confidence * _CONFIDENCE_BANDS).astype(int).clip(max=_CONFIDENCE_BANDS - 1)
    gaps = np.bincount(bands, confidence - (predicted == gold))
    return {
        "macro-f1": metrics.class_scores(gold, predicted, range(len(STATUSES)))["macro"]["f1"],
        "accuracy": metrics.accuracy(gold, predicted),
        "confidence": float(confidence.mean()),
        "calibration error": float(abs(gaps).sum() / len(gold)),
        "support": len(gold),
    }
