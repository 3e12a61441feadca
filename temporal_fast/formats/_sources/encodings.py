"""Bytes to text."""

import codecs
import json
import re

SAMPLE_SIZE = 8192
"""The bytes at the start of a file that tell its encoding and its format."""

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_WIDE = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_LEAST_ZEROS_IN_WIDE_TEXT = 1 / 8
_HIGH_BYTES = re.compile(rb"[\xc0-\xff]{4,}|(?:[\x81-\x9f][\x40-\xfc]){4,}")
_MOST_IN_HIGH_RUNS = 0.25
_STRAY = re.compile("[\udc80-\udcff]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")

STRAY_BYTES = "temporal_fast.windows-1252"
"""The error handler for a detected encoding: a byte that does not fit it is Windows-1252."""


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError) or is_wide(error.encoding):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(STRAY_BYTES, _as_windows_1252)


def detect_encoding(sample: bytes) -> str:
    """The encoding of a text that starts with these bytes: Unicode, or else Windows-1252."""
    if has_mark(sample):
        return json.detect_encoding(sample)
    if sample.count(0) < max(1, _LEAST_ZEROS_IN_WIDE_TEXT * len(sample)):
        return "utf-8" if _is_utf8(sample) else "cp1252"
    from charset_normalizer import from_bytes

    match = from_bytes(sample, threshold=1, cp_isolation=_WIDE).best()
    return codecs.lookup(match.encoding).name if match else "utf-8"


def decode(data: bytes, declared: str | None = None) -> str:
    """The text of a whole record. `declared` is the encoding that it states for itself."""
    encoding = detect_encoding(data[:SAMPLE_SIZE])
    # An editor that saves a page as Unicode leaves its old declaration in it.
    is_unicode = is_wide(encoding) or has_mark(data) or (not data.isascii() and _is_utf8(data))
    if declared and not is_unicode and _is_regional(declared):
        return data.decode(declared, "replace")
    return data.decode(encoding, STRAY_BYTES)


def has_mark(sample: bytes) -> bool:
    """Whether the bytes start with a byte-order mark."""
    return sample.startswith(_MARKS)


def is_wide(encoding: str) -> bool:
    """Whether the encoding is UTF-16 or UTF-32."""
    return codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))


def has_many_control_codes(text: str) -> bool:
    """Whether over one character in a hundred is a code that no text holds."""
    return len(_CONTROL.findall(text)) > 1 + len(text) // 100


def is_other_script(sample: bytes) -> bool:
    """Whether Windows-1252 would give whole words of accented letters, as it does for Russian."""
    return sum(map(len, _HIGH_BYTES.findall(sample))) > _MOST_IN_HIGH_RUNS * len(sample)


def without_padding(text: str) -> str:
    """A stray NUL, or the Ctrl-Z that ends a DOS file, would be a word. A space moves no offset."""
    return text.replace("\0", " ").replace("\x1a", " ")


def _is_utf8(data: bytes) -> bool:
    """Whether UTF-8 characters outnumber stray bytes. `É’` in Windows-1252 is one by chance."""
    text, _ = codecs.utf_8_decode(data, "surrogateescape", False)  # It may end inside a character.
    strays = len(_STRAY.findall(text))
    return not strays or strays < len(_NOT_ASCII.findall(text)) - strays


def _is_regional(declared: str) -> bool:
    """Whether a declaration says more than the bytes do. Browsers take Latin-1 for Windows-1252."""
    try:
        b"a".decode(declared, "replace")
    except (LookupError, ValueError):
        return False
    return not re.match(r"utf-(8|16|32)|ascii|iso8859-1$", codecs.lookup(declared).name)
