"""From a story to its timeline."""

from collections.abc import Sequence

from ..text import STATUSES
from ._context.network import ContextDate
from ._dates import date_events
from ._reading.clauses import Clauses
from ._result import DocumentTimeline, TimelineEvent
from ._story import Story


def assemble(story: Story, context: Sequence[ContextDate | None]) -> DocumentTimeline:
    assert story.annotation.events is not None
    text, written = story.annotation.source.text, story.written
    clauses, events = Clauses(story.parse, story.time_tokens), []
    columns = (
        story.annotation.events.tolist(),
        story.anchors,
        story.statuses,
        story.probabilities.tolist(),
        story.factualities,
        story.phrases,
        date_events(story, context),
    )
    for (start, end), token, status, row, factuality, phrase, date in zip(*columns, strict=True):
        actor, clause = clauses.actor(token), clauses.clause(token)
        events.append(
            TimelineEvent(
                start,
                end,
                text[start:end],
                story.parse.sentences[token],
                status,
                dict(zip(STATUSES, row, strict=True)),
                factuality,
                story.times[phrase.time] if phrase else None,
                date.date,
                date.source,
                date.earliest,
                date.latest,
                text[actor[0] : actor[1]] if actor else None,
                text[min(clause[0], start) : max(clause[1], end)],
            )
        )
    days = written.first.isoformat(), written.last.isoformat()
    return DocumentTimeline(
        written.value, written.source, days, list(written.flags), story.times, events, story
    )
