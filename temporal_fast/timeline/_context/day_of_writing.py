"""What a news report tells of without a date, because it happened on the day of writing."""

from collections.abc import Iterator, Sequence

from ...status._grammar.statuses import AFTER
from ...status._grammar.words import inflected, words
from .._reading.narration import SPEAKING, Role
from .._story import Story
from .network import ContextDate

_STATEMENTS = (
    SPEAKING - words("sent read written wrote")
    | words("according")
    | inflected("call urge welcome praise criticize criticise denounce hail decline pledge quote")
)
_VIEWS = inflected("think believe appear seem want hope expect know")
_OPENING_SENTENCES = 6
_LEAST = 0.2


def on_day_of_writing(
    story: Story, events: Sequence[int], context: Sequence[ContextDate | None]
) -> Iterator[int]:
    """Those of `events` that are statements, or views held at present, in a report of the day.

    Such a report opens with an event of "today", or of the weekday on which it was written. Its
    statements are of that day for as long as it dates none otherwise.
    """
    parse, today = story.parse, story.written.period
    if today is None or today.unit != "day":
        return
    days = {token: period for token in story.anchors if (period := story.period_of(token))}
    is_today = {token: (one.unit, one.first) == ("day", today.first) for token, one in days.items()}
    opening = (token for token in days if parse.sentences[token] < _OPENING_SENTENCES)
    is_report = any(is_today[token] for token in opening)
    free, last_was_today, last_sentence = set(events), is_report, -1
    for token, event in sorted((token, event) for event, token in enumerate(story.anchors)):
        word, form, role = parse.words[token], parse.form(token), story.roles[event]
        if token in days and word in _STATEMENTS:
            last_was_today, last_sentence = is_today[token], parse.sentences[token]
        if event not in free or story.statuses[event] == AFTER or role > Role.PARTICIPLE:
            continue
        guess = context[event]
        is_guessed = guess is not None and guess.period == today
        if form.tense == "present" and not form.is_perfect:
            is_unquoted = story.quotations.numbers[token] < 0
            is_now = is_report and (is_unquoted or last_was_today)
            if is_now and (word in _STATEMENTS or word in _VIEWS):
                yield event
        elif (
            not is_report
            or role == Role.RELATIVE
            or story.quotations.numbers[token] >= 0
            or (form.is_perfect and form.tense == "past")
        ):
            continue
        elif word in _STATEMENTS:
            is_moved = not last_was_today and parse.sentences[token] - last_sentence <= 2
            if not is_moved and (is_guessed or last_was_today):
                yield event
        elif guess and is_guessed and guess.probability >= _LEAST and role == Role.MAIN:
            yield event
