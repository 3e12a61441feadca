"""Sentences that date their own text: "Today, 3 May 2011", "Minutes of a meeting held on"."""

import datetime
import re
from collections.abc import Iterator

from .._grammar import DateParts, Match, compile_form, date_parts
from .layout import HEAD, Page, without_times
from .statement import OPENING_SENTENCE, TODAY, Rank, Statement

_TODAY = re.compile(
    r"""
    \b(?=[tyadsgiew])(?:
        (?: today(?:'s\s+date)? \s+ is | today's\s+date: ) \s+
      | (?P<day> today | tonight | yesterday | tomorrow | this\s+(?:morning|afternoon|evening) )
        \s* (?:[,(-]\s*)? (?:on\s+)?
      | (?: as\s+I\s+write | I\s+am\s+writing | I'm\s+writing | I\s+write )
        (?:\s+(?:this|these\s+words|to\s+you))? ,? \s+ on \s+
      | (?: dated | signed | executed | ordered | done\s+(?:at|in) | given\s+under | witness\s+my )
        (?:[^.;]{0,80}?)? \s this \s+
    ) (?:the\s+)? $
    """,
    re.IGNORECASE | re.VERBOSE,
)
_HANDED_DOWN = (
    r"(?:(?:this|the following) (?:\w+ )?(?:judge?ment|decision|ruling|opinion) (?:was|is|has been"
    r"|will be) (?:\w+ )?(?:handed down|delivered|issued)|(?:date|time) (?:for|of) hand[- ]?down"
    r"|(?-i:Handed) down)\b[^.]{0,200}$"
)
_AGREEMENT = (
    r"this (?:[\w-]+ ){0,6}(?:agreement|deed|contract|lease|indenture|amendment|memorandum)\b"
    r"(?:[^.]{0,80})(?:made|dated|entered into)"
    r"(?: (?:and entered into|as of|on|effective|this|the))* $"
)
_THIS_DOCUMENT = (
    r"this (?:is (?:the |an? )?(?:\w+ )?)?(?:version|edition|revision|draft|document|file|manual"
    r"|report|paper|policy|guidance|guide|page|article|notice|specification)\b"
    r"(?:[^.]|\.\S){0,120}?(?:\b(?:dated|revised|updated|published|compiled|written|prepared|issued"
    r"|released|approved|adopted|produced|posted|typeset)(?: on)?|version \S+,) $"
)
_MEETING = (
    r"(?:(?:minutes|notes?|record|meeting|session)\b[^.]{0,200}?(?:held|called to order|convened)"
    r"|minutes of\b|met(?: in\b)?)[^.]{0,160}$"
)
_OTHER_MEETING = re.compile(
    r"\b(?:previous|last|next|approv\w+|confirm\w*|receive|adopt\w*|will|be held|prior|resolved)\b",
    re.IGNORECASE,
)
_OTHER_DOCUMENT = re.compile(
    r"\b(?:replac|supersed|refer|respon|repl|follow|based|previous|earlier|cit|about|concern|which"
    r"|that|will|your?\b)[^.]*$"
)
_IS_RECORD = re.compile(
    r"\bminutes\b|\bpresent\s?:|\bcalled to order\b|\bnotes? of\b", re.IGNORECASE
)
_IS_SUBJECT_OF_VOTE = re.compile(r",?\s+(?:were|be|was|are|have been|had been)\b")
_DAYS_TO_WRITING = {"yesterday": 1, "tomorrow": -1}
_ANNIVERSARY = re.compile(r"\b(?:ago|years|week|from)[\s,]+$", re.IGNORECASE)
# "Today, 11 September 2001 is remembered as ..." has the date as its subject.
_DATE_IS_SUBJECT = re.compile(
    r"\s+(?:is|was|has|remains|stands|seems|feels|still)\b"
    r"|,?\s+(?:is\s+(?:\w+\s+)?(?:remembered|known|seen|regarded|celebrated)|seems|remains)\b"
)
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|St|Mrs?|Dr|No|Inc|Ltd|Co|Ave|Rd)\.")
_CONTEXT, _TODAY_REACH, _SENTENCE_REACH = 20, 110, 300
_MOST_PROSE_ABOVE = 300
_LONGEST_QUOTATION = 1000


def sentence_dates(page: Page, dates: list[Match]) -> Iterator[Statement]:
    for date in dates:
        parts = date_parts(date)
        if parts.year is None or not parts.date or parts.lacks_century:
            continue
        if statement := _today(page.text, date, parts):
            yield statement
        elif date.start() < HEAD and (rank := _rank_of_formula(page, date)):
            yield Statement(parts, OPENING_SENTENCE, rank, *date.span())


def _today(text: str, date: Match, parts: DateParts) -> Statement | None:
    lead_in = _TODAY.search(text, max(0, date.start() - _TODAY_REACH), date.start())
    if not lead_in or not parts.date or parts.is_ambiguous:
        return None
    start = lead_in.start()
    if _ANNIVERSARY.search(text, max(0, start - _CONTEXT), start) or _is_quoted(text, start):
        return None
    if _DATE_IS_SUBJECT.match(text, date.end()):
        return None
    day = parts.date + datetime.timedelta(_DAYS_TO_WRITING.get((lead_in["day"] or "").lower(), 0))
    return Statement(DateParts(day.year, day.month, day.day), TODAY, Rank.TODAY, start, date.end())


def _rank_of_formula(page: Page, date: Match) -> Rank | None:
    """The set phrases with which judgments, contracts and minutes open."""
    text, start = page.text, date.start()
    lead = text[max(0, start - _SENTENCE_REACH) : start]
    folded = lead.lower()
    if not any(word in folded for word in ("down", "this", "minutes", "meeting", " met ")):
        return None
    lead = _ABBREVIATION.sub(" ", without_times(lead))
    if compile_form(_HANDED_DOWN).search(lead) and not re.search(r"\d{4}[^.]*$", lead[-60:]):
        return Rank.DATED
    if compile_form(_THIS_DOCUMENT).search(lead) and not _OTHER_DOCUMENT.search(lead):
        return Rank.CITED
    if page.prose_above(start) > _MOST_PROSE_ABOVE:
        return None
    if compile_form(_AGREEMENT).search(lead):
        return Rank.SENTENCE
    meeting = compile_form(_MEETING).search(lead)
    if not meeting or not _IS_RECORD.search(text, 0, start + _SENTENCE_REACH):
        return None
    sentence = re.split(r"\.|\n\s*\n(?=\s*(?:\d|Minutes|MINUTES))", lead)[-1]
    is_other = _OTHER_MEETING.search(sentence) or _IS_SUBJECT_OF_VOTE.match(text, date.end())
    return None if is_other else Rank.SENTENCE


def _is_quoted(text: str, position: int) -> bool:
    """Whether a quotation is open there, in which "today" is somebody else's."""
    paragraph = text[max(0, position - _LONGEST_QUOTATION) : position].rpartition("\n\n")[2]
    marks = re.findall(r"""(?P<opens>``|(?<!\S)["'](?=\w|$))|(?<=\S)["'](?!\w)""", paragraph)
    return bool(marks and marks[-1])
