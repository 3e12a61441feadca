"""Telling a file's format."""

import re

from .._catalogues.header import is_catalogue
from .._corpus_file import MAGIC
from .._documents.mail import mail_format
from .._documents.timeml import LINK_ROW
from .files import ZIP_MAGIC, Stream

_FORMAT_OF_SUFFIX = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".docx", ".docm", ".dotx"), "docx"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **{".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet"},
    **{".tml": "xml", ".xml": "xml", ".pkl": "neuraldater", ".pickle": "neuraldater"},
    **{".conllu": "conllu", ".tfc": "corpus"},
    **{".eml": "eml", ".mbox": "mbox", ".mbx": "mbox", ".pdf": "pdf"},
    **{".xlsx": "xlsx", ".xlsm": "xlsx", ".emlx": "eml", ".mht": "mhtml", ".mhtml": "mhtml"},
}
_GIGAWORD = r"<DOC[\s>]"
_FORMAT_OF_OPENING = {
    _GIGAWORD: "gigaword",
    r"(?is)(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html[\s>])": "html",
    r"<\?xml\s|<(TimeML|TempEval|Document)[\s>]": "xml",
    r"filename:.*:SNT_LIST": "tdg",
    # The comments may be longer than the opening.
    r"# ?(newdoc\b|sent_id ?=)|(#[^\n]*\n\s*)*1(-\d+)?(\t[^\t\n]+){9}\r?\n": "conllu",
}


def detect_format(stream: Stream) -> str:
    """By the first bytes where they settle it, else by the name, else by how the text opens.

    Besides the input formats it gives "xml", whose elements decide, and "links" for a link table.
    """
    if stream.head.startswith(MAGIC):
        return "corpus"
    if stream.head.startswith(b"PAR1\x15"):
        return "parquet"
    if stream.head.lstrip().startswith(b"%PDF-"):
        return "pdf"
    suffix = stream.file.base.suffix.lower()
    if _FORMAT_OF_SUFFIX.get(suffix) in ("docx", "xlsx"):
        return _FORMAT_OF_SUFFIX[suffix]
    if stream.head.startswith(ZIP_MAGIC):
        return "docx" if b"word/" in stream.head else "xlsx" if b"xl/" in stream.head else "text"
    opening = stream.opening
    if suffix in (".eml", ".mbox", ".mbx"):  # Mail programs give either name to either layout.
        return mail_format(opening, named_as_text=False) or _FORMAT_OF_SUFFIX[suffix]
    if _FORMAT_OF_SUFFIX.get(suffix) == "json":
        return _json_format(opening, default="json" if suffix == ".json" else "jsonl")
    if suffix in _FORMAT_OF_SUFFIX and not (suffix == ".xml" and re.match(_GIGAWORD, opening)):
        return _FORMAT_OF_SUFFIX[suffix]
    for pattern, name in _FORMAT_OF_OPENING.items():
        if re.match(pattern, opening):
            return name
    if mail := mail_format(opening, named_as_text=suffix == ".txt"):
        return mail
    if LINK_ROW.match(opening):
        return "links"
    if re.match(r'(\[\s*)?\{\s*"[^"\n]*"\s*:', opening):
        return _json_format(opening, default="json")
    return "csv" if is_catalogue(opening) else "text"


def _json_format(opening: str, default: str) -> str:
    """Exports give either suffix to either layout."""
    if re.match(r"\[\s*\{|[\[{][ \t]*[\r\n]", opening):
        return "json"
    return "jsonl" if re.match(r"\{.*\}\s*[\r\n]\{", opening) else default
