"""Scores of events' dates and actors, and of merging."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from ...status._grammar.statuses import AFTER, OVERLAP
from ...text import Document, Event
from ...training import metrics
from .._chronology.mentions import mentions_of
from .._chronology.merging import Placed, merge
from .._context.training import included_times, matches
from .._dates import CONTEXT, PHRASE
from .._reading.clauses import Clauses
from .running import Scores, timelines_of

if TYPE_CHECKING:
    from .._model import Timeline


def score_dates(model: "Timeline", documents: Iterable[Document]) -> Scores:
    """Of the events that a corpus includes in a time which has a date, how many get that date.

    Events are found in the raw text. Times of day are ignored.
    """
    corpus = [one for one in documents if set(included_times(one).values()) - {None}]
    answers: list[tuple[str | None, bool]] = []
    for document, timeline in timelines_of(model, corpus, [None] * len(corpus), "dated events"):
        story = timeline._story
        events = matches(document.events or [], [(one.start, one.end) for one in timeline.events])
        times = matches(document.times or [], [(one.start, one.end) for one in timeline.times])
        for gold, time in included_times(document).items():
            own = None if time is None else times[time]
            if own is not None and (period := story.periods[own]):
                event = None if (found := events[gold]) is None else timeline.events[found]
                is_right = event is not None and _day(event.date) == _day(period.value)
                answers.append((event.date_source if event else None, is_right))

    def scores(*sources: str) -> dict[str, float]:
        given = [is_right for source, is_right in answers if source in sources]
        figures = metrics.precision_recall_f1(sum(given), len(given), len(answers))
        return figures | {"support": len(answers)}

    return {"timeline": scores(PHRASE, CONTEXT), **{one: scores(one) for one in (PHRASE, CONTEXT)}}


def _day(value: str | None) -> str:
    return (value or "").partition("T")[0]


def score_days(model: "Timeline", documents: Iterable[Document]) -> Scores:
    """One-day events, given their spans: which fall on the day of writing, and which after it.

    The labels are `metadata["days"]`, rows of a start, an end and a status by the day.
    """
    corpus = [one for one in documents if one.metadata.get("days")]
    events = ([Event(*event[:2]) for event in one.events or ()] for one in corpus)
    gold, answers = [], []
    for document, timeline in timelines_of(model, corpus, events, "labels of days"):
        alone = model.status.predict(timeline.document)
        found = {pair[0].start: pair for pair in zip(timeline.events, alone, strict=True)}
        for start, _, label in document.metadata["days"]:
            event, own = found[start]
            gold.append(label)
            is_today = _day(event.date) == timeline.written
            answers.append(
                (is_today, event.status != AFTER, event.status == AFTER, own.status == AFTER)
            )
    rows = (
        ("day of writing", OVERLAP),
        ("that day for all but AFTER", OVERLAP),
        ("AFTER", AFTER),
        ("AFTER, status model alone", AFTER),
    )
    return {
        name: metrics.class_scores([one == label for one in gold], column, (True, False))[True]
        for (name, label), column in zip(rows, zip(*answers, strict=True), strict=True)
    }


def score_actors(model: "Timeline", documents: Iterable[Document]) -> Scores:
    """Given a treebank's verbs, an actor is right if it holds the head word of a subject.

    The labels are `metadata["subjects"]`: a verb's span, and those of its subjects in the basic
    tree and in the enhanced graph, which adds shared subjects and antecedents.
    """
    corpus = [one for one in documents if one.metadata.get("subjects")]
    dated = [Document(one.text, id=one.id, year=_ANY_YEAR, metadata=one.metadata) for one in corpus]
    events = ([Event(*mark[0]) for mark in one.metadata["subjects"]] for one in dated)
    counts: dict[str, Counter[str]] = {"enhanced graph": Counter(), "basic tree": Counter()}
    counts["verbs with a basic subject"] = Counter()
    for document, timeline in timelines_of(model, dated, events, "subjects"):
        story = timeline._story
        actors = map(Clauses(story.parse, story.time_tokens).actor, story.anchors)
        for actor, (_, basic, enhanced) in zip(actors, document.metadata["subjects"], strict=True):
            for row, heads in zip(
                counts.values(), (enhanced, basic, basic and basic + enhanced), strict=True
            ):
                if heads or row is not counts["verbs with a basic subject"]:
                    is_right = actor and any(actor[0] <= a and b <= actor[1] for a, b in heads)
                    row.update(right=bool(is_right), found=bool(actor), gold=bool(heads))
    return {
        name: metrics.precision_recall_f1(row["right"], row["found"], row["gold"])
        for name, row in counts.items()
    }


_ANY_YEAR = 2005


def score_merging(model: "Timeline", documents: Iterable[Document]) -> Scores:
    """Pairs of mentions that tell of one event, within and across documents, given their spans.

    The labels are `metadata["coreference"]`, rows of a start, an end and the event's name. The
    baseline merges the mentions that have the same word.
    """
    corpus = [one for one in documents if one.metadata.get("coreference")]
    events = ([Event(*mark[:2]) for mark in one.metadata["coreference"]] for one in corpus)
    mentions: list[Placed] = []
    names: dict[tuple[int, int, int], str] = {}
    results = timelines_of(model, corpus, events, "coreference")
    for index, (document, timeline) in enumerate(results):
        mentions += [(index, one) for one in mentions_of(timeline).mentions]
        names |= {
            (index, start, end): name for start, end, name in document.metadata["coreference"]
        }
    rows = [
        (mention.is_dated, names[index, mention.start, mention.end], group, mention.event.lower())
        for group in merge(mentions)
        for index, mention in group.members
    ]
    scores = {}
    for scope, kept in (("dated", [row for row in rows if row[0]]), ("all", rows)):
        gold, merged, worded = ([row[column] for row in kept] for column in (1, 2, 3))
        scores[f"{scope} mentions"] = _pair_scores(gold, merged)
        scores[f"{scope}, by the same word"] = _pair_scores(gold, worded)
    return scores


def _pair_scores(gold: Sequence[Hashable], found: Sequence[Hashable]) -> dict[str, float]:
    def pairs(labels: Iterable[Hashable]) -> int:
        return sum(count * (count - 1) // 2 for count in Counter(labels).values())

    return metrics.precision_recall_f1(
        pairs(zip(gold, found, strict=True)), pairs(found), pairs(gold)
    )
