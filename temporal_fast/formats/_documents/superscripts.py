"""Raised text, which as plain text would join the word before it: 1901 and note 2 make 19012."""

import re

_NOTE_NUMBERS = re.compile(r"\s*\d[\d,–\- ]*")
_NOTE_LETTER = re.compile(r"\s*[a-z]{1,4}\s*")
_YEAR_AT_END = re.compile(r"\d{4}\W?$")


def superscript(raised: str, before: list[str]) -> str:
    """A note's mark as " [2]", and other raised text, such as the end of "14th", as it is.

    `before` holds the pieces of text that precede it.
    """
    last = before[-1][-5:] if before else ""
    is_note_letter = _NOTE_LETTER.fullmatch(raised) and _YEAR_AT_END.search(last)
    if not _NOTE_NUMBERS.fullmatch(raised) and not is_note_letter:
        return raised
    return f"{' ' * bool(last[-1:].strip())}[{raised.strip()}]{' ' * raised.endswith(' ')}"
