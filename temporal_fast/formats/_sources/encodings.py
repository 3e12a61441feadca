"""Bytes to text."""

import codecs
import re
from typing import Any

MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)

# Of the encodings that share an alphabet, only the usual ones: a few letters cannot tell more.
_CANDIDATES = (
    *("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "mac-roman", "cp1250", "cp1251", "koi8-r", "cp1253", "cp1255", "cp1256"),
    *("cp932", "shift_jis_2004", "euc_jis_2004", "gb18030", "big5hkscs", "cp949"),
)
_PRIOR = {"cp1252": 0.8}
"""In bytes of evidence. It decides only for a text of a line or two."""
# What browsers and mail programs take a declared encoding to mean.
_SUPERSETS = {
    **{"iso8859-1": "cp1252", "iso8859-9": "cp1254", "tis-620": "cp874", "big5": "cp950"},
    **{"gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949", "shift_jis": "cp932"},
}
ERRORS = "temporal_fast.cp1252"
"""Text that was pasted from a Windows program leaves such bytes in a file of any encoding."""


def _as_cp1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(ERRORS, _as_cp1252)


def detect_encoding(sample: bytes, declared: str | None = None) -> str:
    """UTF-8, else the encoding that the text declares, else the one that chardet finds likeliest.

    An editor that saves a page as Unicode leaves its old declaration in it.
    """
    wide = is_wide(sample)
    codec = None if wide else _declared_codec(declared)
    if not wide and _is_utf8(sample) and not (codec and sample.isascii()):
        return "utf-8-sig"
    if codec:
        return codec
    import chardet

    guesses = chardet.detect_all(
        sample.replace(b"\x1a", b" "), True, compat_names=False, include_encodings=_CANDIDATES
    )
    best = max(
        guesses, key=lambda g: g["confidence"] * len(sample) + _PRIOR.get(g["encoding"] or "", 0)
    )
    return best["encoding"] or "cp1252"


def decode(data: bytes, declared: str | None = None) -> str:
    """The text of a whole record."""
    return data.decode(detect_encoding(data, declared), ERRORS)


def is_wide(sample: bytes) -> bool:
    """Whether the bytes may be UTF-16 or UTF-32."""
    return sample.startswith(MARKS[1:]) or sample.count(0) > max(1, len(sample) / 8)


def without_padding(text: str) -> str:
    """A stray NUL, or the Ctrl-Z that ends a DOS file, would be a word. A space moves no offset."""
    return text.replace("\0", " ").replace("\x1a", " ")


def _is_utf8(sample: bytes) -> bool:
    """It is so even where a byte is damaged, which chardet does not allow."""
    text = codecs.utf_8_decode(sample, "replace", False)[0]
    is_marked = sample.isascii() or sample.startswith(codecs.BOM_UTF8) or b"\xe2\x80" in sample
    return is_marked or len(text) - len(text.encode("ascii", "ignore")) > 3 * text.count("\ufffd")


def _declared_codec(label: str | None) -> str | None:
    """`None` for a label that is unknown, or that says no more than the bytes do."""
    try:
        name = codecs.lookup(re.sub(r"^windows-", "cp", label or "", flags=re.I)).name
        b"a".decode(name, "replace")
    except (LookupError, ValueError):
        return None
    return None if re.match(r"utf-(8|16|32)|ascii", name) else _SUPERSETS.get(name, name)
