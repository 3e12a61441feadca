"""CoNLL-U. Events, times and links, which it has no columns for, travel in a comment."""

import hashlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from ..._errors import InputError
from ..._io.terminal import UNSAFE
from ...text import Document
from ...text._typography import normal_form
from .._catalogues.json_layers import read_layers, read_stated
from .._options import Options, Records, quoted
from .._sources.files import File, Stream

_COMMENT = "# temporal_fast = "
_NEWDOC = r"#\s*newdoc\b"
_VERSION = 1
_FACTS = ("year", "group", "domain", "parser", "annotator", "date")
_ESCAPES = {" ": r"\s", "\t": r"\t", "\n": r"\n", "\r": r"\r", "|": r"\p", "\\": r"\\"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
# By the first two letters of a Penn Treebank tag, unless the whole tag is listed.
_UNIVERSAL_TAGS = {
    **{"NN": "NOUN", "NNP": "PROPN", "NNPS": "PROPN", "VB": "VERB", "MD": "AUX", "JJ": "ADJ"},
    **{"RB": "ADV", "WR": "ADV", "PR": "PRON", "WP": "PRON", "EX": "PRON", "WD": "PRON"},
    **{"DT": "DET", "PD": "DET", "IN": "ADP", "RP": "ADP", "TO": "PART", "PO": "PART"},
    **{"CC": "CCONJ", "CD": "NUM", "UH": "INTJ", "SY": "SYM", "$": "SYM", "#": "SYM"},
    **dict.fromkeys((".", ",", ":", "``", "''", "-L", "-R", "HY", "NF"), "PUNCT"),
}

Lines = list[tuple[int, str]]


class _Word(NamedTuple):
    line: int
    form: str
    tag: str
    head: str
    before: str
    after: str | None


def read_conllu(stream: Stream, options: Options) -> Records:
    for lines in stream.sections(_NEWDOC):
        try:
            if any(re.match(rf"{_NEWDOC}|(?!#)\s*\S", line) for _, line in lines):
                yield _document(lines, stream.file)
        except InputError as error:
            yield error


def _document(lines: Lines, file: File) -> Document:
    document = Document("", id=f"{file}:{lines[0][0]}")
    spans: list[tuple[int, int]] = []
    parts: list[str] = []
    tags, heads, starts = [], [], []
    length, gap, has_heads, extra = 0, None, True, None
    for blank, group in itertools.groupby(lines, key=lambda line: not line[1].strip()):
        rows, new_paragraph = [], False
        for number, line in () if blank else group:
            if not line.startswith("#"):
                rows.append((number, line))
            elif name := re.match(r"#\s*newdoc\s+id\s*=\s*(.+)", line):
                document.id = name[1].strip()
            elif line.startswith(_COMMENT):
                extra = (number, line.removeprefix(_COMMENT))
            new_paragraph = new_paragraph or line.startswith("# newpar")
        if not (words := _words(rows, file)):
            continue
        starts.append(len(spans))
        for word in words:
            if gap is None:
                gap = "" if not spans else "\n\n" if new_paragraph and word is words[0] else " "
            parts += (gap, word.before, word.form)
            length += len(gap) + len(word.before) + len(word.form)
            spans.append((length - len(word.form), length))
            tags.append(word.tag)
            gap = word.after
        has_heads = has_heads and all(word.head != "_" for word in words)
        if has_heads:
            heads += [-1 if head < 0 else starts[-1] + head for head in _tree(words, file)]
    document.text = "".join(parts) + (gap or "")
    document.spans, document.sentence_starts = spans, starts
    document.tags = None if "_" in tags else tags
    document.heads = heads if has_heads else None
    if extra:
        _read_comment(document, extra[1], f"{file}:{extra[0]}")
    return document


def _words(rows: Lines, file: File) -> list[_Word]:
    words: list[_Word] = []
    range_end, range_after, joined = 0, None, False
    for position, (number, line) in enumerate(rows):
        cells = line.rstrip("\t ").split("\t")
        if len(cells) != 10 or not cells[1]:
            raise InputError(f"{file}:{number}: expected 10 columns with tabs between them")
        misc = dict(item.partition("=")[::2] for item in cells[9].split("|"))
        after = "" if misc.get("SpaceAfter") == "No" else None
        if "SpacesAfter" in misc:
            after = _unescape(misc["SpacesAfter"])
        if bounds := re.fullmatch(r"(\d{1,9})-(\d{1,9})", cells[0]):
            range_end, range_after = int(bounds[2]), after
            count = range_end - int(bounds[1]) + 1
            following = rows[position + 1 : position + 1 + min(count, 16)]
            joined = "".join("".join(row.split("\t")[1:2]) for _, row in following) == cells[1]
        elif cells[0] == str(len(words) + 1):
            if len(words) < range_end:
                after = range_after if len(words) + 1 == range_end else "" if joined else None
            before = _unescape(misc.get("SpacesBefore", ""))
            form = _unescape(misc["Form"]) if "Form" in misc else cells[1]
            words.append(_Word(number, form, cells[4], cells[6], before, after))
        elif not re.fullmatch(r"\d+\.\d+", cells[0]):
            raise InputError(
                f"{file}:{number}: expected word {len(words) + 1}, found {quoted(cells[0])}"
            )
    return words


def _tree(words: list[_Word], file: File) -> list[int]:
    for word in words:
        if not re.fullmatch(r"\d{1,9}", word.head) or int(word.head) > len(words):
            raise InputError(
                f"{file}:{word.line}: the head {quoted(word.head)} is not a word of the sentence"
            )
    heads = [int(word.head) - 1 for word in words]
    reached_from = [-1] * len(words)
    for first in range(len(words)):
        node = first
        while node >= 0 and reached_from[node] < 0:
            reached_from[node], node = first, heads[node]
        if node >= 0 and reached_from[node] == first:
            raise InputError(f"{file}:{words[node].line}: the heads form a cycle")
    return heads


def _read_comment(document: Document, comment: str, place: str) -> None:
    try:
        fields = json.loads(comment)
        if fields["format_version"] > _VERSION:
            raise InputError("was written in a newer format; upgrade temporal_fast")
        document.text = fields.get("text", document.text)
        read_layers(document, fields.get("events"), fields.get("times"), fields.get("links"))
        for name in _FACTS:
            setattr(document, name, fields.get(name))
        document.id = fields.get("id", document.id)
        document.stated = read_stated(fields.get("stated"))
        document.metadata = dict(fields.get("metadata", {}))
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{place}: the temporal_fast comment is damaged") from None


def write_conllu(documents: Iterable[Document], stream: IO[str]) -> None:
    """Writes tokenised documents. Heads are unlabelled, so each relation is `dep` or `root`."""
    copies: Counter[str] = Counter()
    for document in documents:
        if document.spans is None:
            raise InputError(f"{document.id or 'a document'}: annotate it before writing CoNLL-U")
        # Ids may be missing or repeated, and a job writes each document on its own.
        digest = hashlib.blake2s(ascii((document.id, document.text)).encode(), digest_size=6)
        prefix = re.sub(r"[^A-Za-z0-9.-]+", "_", document.id or "s") + f"-{digest.hexdigest()}"
        copies[prefix] += 1
        prefix += f".{copies[prefix]}" if copies[prefix] > 1 else ""
        stream.write("".join(f"{line}\n" for line in _lines(document, document.spans, prefix)))


def _lines(document: Document, spans: list[tuple[int, int]], prefix: str) -> Iterator[str]:
    text, name = document.text, _one_line(document.id or "")
    yield f"# newdoc id = {name}" if name else "# newdoc"
    names = ("events", "times", "links", *_FACTS, "stated", "metadata")
    fields = {n: getattr(document, n) for n in names if getattr(document, n) not in (None, {})}
    if document.id and document.id != name:
        fields["id"] = document.id
    if not spans:
        fields["text"] = text
    yield _COMMENT + json.dumps({"format_version": _VERSION, **fields})
    starts = (document.sentence_starts or [0]) if spans else []
    for number, (first, stop) in enumerate(itertools.pairwise([*starts, len(spans)]), 1):
        rows, shown = [], []
        for index in range(first, stop):
            start, end = spans[index]
            form, misc = _one_line(text[start:end]) or "_", []
            if form != text[start:end]:
                misc.append(f"Form={_escape(text[start:end])}")
            is_last = index + 1 == len(spans)
            after = text[end : None if is_last else spans[index + 1][0]]
            if after != ("" if is_last else " "):
                misc.append(f"SpacesAfter={_escape(after)}" if after else "SpaceAfter=No")
            if index == 0 and start:
                misc.append(f"SpacesBefore={_escape(text[:start])}")
            head = max(0, document.heads[index] - first + 1) if document.heads else "_"
            relation = {0: "root", "_": "_"}.get(head, "dep")
            tag = document.tags[index] if document.tags else "_"
            universal = _UNIVERSAL_TAGS.get(tag) or _UNIVERSAL_TAGS.get(tag[:2], "X")
            cells = (index - first + 1, form, "_", universal, tag, "_", head, relation, "_")
            rows.append("\t".join((*map(str, cells), "|".join(misc) or "_")))
            shown.append(f"{form} " if after else form)
        yield from (f"# sent_id = {prefix}-{number}", f"# text = {''.join(shown).strip()}")
        yield from (*rows, "")


def _one_line(text: str) -> str:
    """Valid CoNLL-U is in Unicode's composed form."""
    return normal_form("NFC", " ".join(UNSAFE.sub(" ", text).split()))


def _escape(text: str) -> str:
    return "".join(
        _ESCAPES.get(c) or (c if c.isprintable() or c > "\uffff" else f"\\u{ord(c):04X}")
        for c in text
    )


def _unescape(text: str) -> str:
    return re.sub(
        r"\\u([0-9A-Fa-f]{4})|\\.",
        lambda match: chr(int(match[1], 16)) if match[1] else _UNESCAPES.get(match[0], match[0]),
        text,
    )
