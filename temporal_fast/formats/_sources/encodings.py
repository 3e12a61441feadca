"""Bytes to text, where nobody has named the encoding."""

import codecs
import json
import re

LEGACY = "cp1252"
_UNDECODED = re.compile("[\udc80-\udcff]+")
_DECODED = re.compile("[^\x00-\x7f\udc80-\udcff]")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def choose_encoding(head: bytes, named: str | None) -> tuple[str, bool]:
    """The encoding of a file with these first bytes, and whether it is UTF-8 only by default."""
    if named and not head.startswith(_MARKS):
        return named, False
    encoding = json.detect_encoding(head)
    if not head.startswith(_MARKS) and 8 * head.count(0) < len(head):
        encoding = "utf-8"  # One stray zero byte does not make wide text.
    return encoding, encoding.startswith("utf-8")


def with_legacy_bytes(text: str, legacy: str = LEGACY) -> str:
    """Finishes text that was decoded as UTF-8 with `surrogateescape`, a record at a time.

    Where the bytes that are not UTF-8 are at least as many as the characters that are, those were
    so by chance, as `É’` in Windows-1252 is. Otherwise the bytes are strays.
    """

    def decode(part: str) -> str:
        return part.encode("utf-8", "surrogateescape").decode(legacy, "replace")

    if text.isascii() or not (runs := _UNDECODED.findall(text)):
        return text
    if sum(map(len, runs)) >= len(_DECODED.findall(text)):
        return decode(text)
    return _UNDECODED.sub(lambda run: decode(run[0]), text)


def without_padding(text: str) -> str:
    """A stray NUL, or the Ctrl-Z that ends a DOS file, would be a word. A space moves no offset."""
    return text.replace("\0", " ").replace("\x1a", " ")
