"""What the words before a date say of it: "Date of issue" is an item's own, and "Due" is not."""

import re

from .statement import Rank

OTHER = 0
"""The rank of a date that is labelled as that of something else."""

_DOCUMENT_WORDS = (
    "judgment judgement decision decisions ruling order orders opinion determination reasons award "
    "sentence issue issuance publication release report letter memo memorandum document notice "
    "statement invoice promulgation version draft paper article post posting press filing "
    "preparation creation writing speech submission entry delivery"
)
_DOCUMENTS = frozenset(_DOCUMENT_WORDS.split())
_VERBS = {
    Rank.ISSUED: "published publish issued released promulgated handed hand decided",
    Rank.DATED: "dated date sent written posted filed signed delivered given release embargo "
    "embargoed pronounced rendered entered",
    Rank.LINE: "prepared created compiled typeset produced online presented",
    Rank.REVISED: "updated update modified revised revision amended edited reviewed approved "
    "adopted accepted submitted changed version draft",
}
_RANK_OF = {verb: rank for rank, verbs in _VERBS.items() for verb in verbs.split()}
_OWN = {*_DOCUMENTS, *_RANK_OF}
_MEETINGS = {"meeting", "minutes", "session"}
_QUALIFIERS = {
    *("the", "this", "of", "and", "for", "first", "last", "latest", "final", "immediate", "down"),
    *("originally", "available", "time", "today", "s", "on", "current", "page", "news", "media"),
    *("electronically", "written", "was", "to", "parties", "place", "cover", "board", "council"),
}
_OTHER_WORDS = (
    "born birth dob died death deceased married marriage founded established built opened "
    "deadline due maturity effective effect expires expiry expiration valid closing closes renewal "
    "start starts starting begins commencement end ends ended ending next previous save event "
    "retrieved accessed visited archived printed print downloaded scanned digitized digitised "
    "captured transcribed declassified exported generated source figure table photo chapter "
    "re subject your remembering anniversary battle siege treaty attack attacks war act "
    "arrival departure admission admitted discharge hearing hearings heard argued reargued trial "
    "received incident accident offence offense payment period when appeal lodged"
)
_OTHER_LABELS = frozenset(_OTHER_WORDS.split())
_WORDS_OF_LABEL = 4
_WORD = re.compile(r"[^\W\d_]+")
_DATE_FIELD = re.compile(
    r"\bdate(?:\(?s\)?)?\b(?P<of>(?:[\s/&]+[^\W\d_]+){0,5})[\W_]*$", re.IGNORECASE
)
_OTHER_PHRASE = re.compile(
    r"(?:(?<!dated )\bas (?:at|of)|\bd\.o\.b|\bdelivery date)\W*$|\bapproved for release\b",
    re.IGNORECASE,
)
_BOUND = re.compile(r"\b(?:since|until|from|before|after|by)(?: the)?\W*$", re.IGNORECASE)
_ASIDE = re.compile(r"\([^()]{4,}\)")


LABEL_WORDS = frozenset(
    {*_OWN, *_MEETINGS, *_QUALIFIERS, "dates", "form", "remotely", "as", "regular", "special"}
    | {"received", "hearing", "heard", "birth", "ended", "ending", "year", "next", "review"}
)
"""These need no capital in a heading."""


def rank_of_label(label: str) -> int | None:
    """The rank that some words give the date after them; `None` if they are no label."""
    label = _ASIDE.sub(" ", label)
    if _OTHER_PHRASE.search(label):
        return OTHER
    if field := _DATE_FIELD.search(label):
        return _rank_of_field(label[: field.start()], _words(field["of"]))
    own = label.rpartition(":")[0].rpartition(":")[2] if label.rstrip().endswith(":") else label
    spelt = _WORD.findall(own)
    words = [word.lower() for word in spelt]
    verbs = [number for number, word in enumerate(words) if word in _RANK_OF]
    ends = words[:1] + words[-_WORDS_OF_LABEL:]  # The middle of a long title labels nothing.
    if _OTHER_LABELS.intersection(ends) or (_BOUND.search(own) and "embargo" not in own.lower()):
        return OTHER
    if not verbs:
        return Rank.DATED if words and ":" in label and words[-1] in _OWN else None
    lead = set() if re.search(r",\s*dated\b", own) else set(words[: verbs[0]])
    is_of_document = lead <= _OWN | _QUALIFIERS or {words[0], words[verbs[0] - 1]} & _DOCUMENTS
    if not spelt[verbs[0]][0].isupper() and not is_of_document:
        return None  # "The mayor signed on 3 May"
    rank = max(_RANK_OF[words[number]] for number in verbs)
    if lead and words[verbs[0]] == "dated":
        return Rank.CITED
    return Rank.ISSUED if rank == Rank.DATED and lead & _DOCUMENTS else rank


def is_label_alone(line: str) -> bool:
    """Whether a line is only a label, whose date may be in the next line or cell."""
    words = _words(line)
    if not words or len(words) > 8 or re.search(r":\s*\w", line):
        return False
    ends = {*_RANK_OF, *_OTHER_LABELS, "on", "down", "dates", "of", "at", "from", "until"} - {
        "act",
        "war",
        "appeal",
    }
    return (
        line.rstrip().endswith(":") or words[-1] in ends or words[0] in ("date", "dates", "heard")
    )


def _rank_of_field(lead: str, of: list[str]) -> int:
    """For "Issue date" and "Date of birth". In "To: All staff Date:" the lead is another field."""
    before = _words(re.split(r"[^\w\s'/&-]|\d|\s\s", lead)[-1])
    is_own_lead = len(before) < 3 and not re.search(r"[:,\d]", lead)
    if not is_own_lead and _OTHER_LABELS.isdisjoint(before[-2:]):
        before = [word for word in before[-1:] if word in _OWN]
    words = {*before, *of}
    named = words & (_OWN | _MEETINGS)
    if words & _OTHER_LABELS or (not named and words - _QUALIFIERS):
        return OTHER
    if set(of) - _OWN - _MEETINGS - _QUALIFIERS:
        return OTHER
    if named & _MEETINGS:
        return Rank.PAGE
    if any(_RANK_OF.get(word) == Rank.REVISED for word in named):
        return Rank.REVISED
    return Rank.ISSUED if named else Rank.DATED


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
