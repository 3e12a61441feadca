"""Whether the words around an expression put it in the past or the future."""

import re
from collections.abc import Iterator

from ._context import FUTURE, PAST

_TENSES = {"future": FUTURE, "past": PAST, "present": None}
_REACH, _LONGEST_PHRASE = 250, 60
_NEAR = 4
"""A verb at most this many words from an expression is taken to be its own."""
_END_OF_SENTENCE = re.compile(r"""[.!?]["']{0,2}\s+(?=["'`]*[A-Z])|;|\n\s*\n""")
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Z]|Mrs?|Ms|Dr|St|Inc|Corp|Co|Ltd|Gov|Sen|Rep|Gen|Lt|Col|Prof|Jr|No)|\.m)$"
)
_MODIFIES_NOUN = re.compile(r"\b(?:the|an?|its|their|his|her)\s+$")
_LOOKS_BACK = re.compile(r"\b(?:since|ended|dated|back in|as of|as recently as)\s+(?:on\s+)?$")
_LOOKS_AHEAD = re.compile(
    r"\b(?:(?:scheduled|set|planned|slated|due|expected)\s+(?:for|by|in)|due(?:\s+on)?|payable"
    r"(?:\s+on)?|(?:postponed|delayed|adjourned|extended|put off|deferred|moved|rescheduled)"
    r"\s+(?:\w+\s+){0,3}?(?:until|till|to)"
    r"|ahead of|upcoming|forthcoming|as (?:soon|early) as|deadline (?:of|is))\s+(?:the\s+)?$"
)
_VERB = re.compile(
    r"""\b(?:
      (?P<future>
          (?: will | shall | won't | would | must | 'll
            | (?:is|are|am|going|due|set|about|likely|scheduled|expected|slated|agreed|plans?
                |planned|planning|expects?|intends?|hopes?|aims?|wants?
                |threatened|promised|vowed|pledged) \s+ to )
          (?!\s+have\s+(?:been|\w+ed)\b) (?: (?:\s+(?:not|also|\w+ly))? \s+ be \s+ \w+ )?
        | (?:is|are|has|have|been)\s+(?:scheduled|expected|planned|due|set) | expects | payable
        | begins | starts | opens | expires | resumes | takes\s+(?:place|effect)
      )
    | (?P<present> (?:is|are|be|being)\s+\w+ )
    | (?P<past>
          was | were | had | did | (?<!the\s)(?<!\ba\s)[a-z]{2,}[a-df-z]ed | agreed | freed
        | said | told | made | took | came | went | gave | began | fell | rose | won | lost | met
        | left | held | sold | bought | found | saw | led | paid | sent | spoke | wrote | became
        | broke | struck | shot | ran | flew | fled | got | grew | drew | threw | brought | sank
        | built | caught | fought | spent | kept | heard | stood | chose | quit | hit | died | born
        | read | shut | beat | slid | swept | swore | tore | withdrew | undertook | knew | felt
        | thought | stole | drove | rode | sat | sang | woke | blew | burnt | hung | dealt | lent
      )
    )\b""",
    re.VERBOSE,
)


def lead_of(text: str, start: int) -> str:
    """The words of a sentence before a position, in lower case."""
    earliest = max(0, start - _REACH)
    return text[max(_sentence_ends(text, earliest, start + 1), default=earliest) : start].lower()


def _sentence_ends(text: str, start: int, end: int) -> Iterator[int]:
    for mark in _END_OF_SENTENCE.finditer(text, start, end):
        if not _ABBREVIATION.search(text, max(0, mark.start() - 5), mark.start()):
            yield mark.end()


def tense_by_phrase(lead: str) -> str | None:
    """What "since" or "scheduled for" says, whatever the tense."""
    start = max(0, len(lead) - _LONGEST_PHRASE)
    if _LOOKS_AHEAD.search(lead, start):
        return FUTURE
    return PAST if _LOOKS_BACK.search(lead, start) else None


def tense_by_verb(lead: str, text: str, end: int) -> tuple[str | None, bool]:
    """The tense of the last verb before an expression, else of the first one after it.

    Also tells whether that verb is surely the expression's own.
    """
    if verbs := list(_VERB.finditer(lead)):
        verb = verbs[-1]
        is_sure = len(lead[verb.end() :].split()) <= _NEAR
    else:
        limit = end + _REACH
        following = _VERB.search(text[end : next(_sentence_ends(text, end, limit), limit)].lower())
        if not following:
            return None, False
        verb, is_sure = following, True
    tense = _TENSES[str(verb.lastgroup)]
    return tense, is_sure and not _MODIFIES_NOUN.search(lead)
