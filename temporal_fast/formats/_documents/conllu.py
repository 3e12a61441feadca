"""CoNLL-U. Events, times and links, which it has no columns for, travel in a comment."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from ..._errors import InputError
from ...text import Document
from .._catalogues.json_layers import read_layers, read_stated
from .._options import Options, Records, quoted
from .._sources.files import File, Stream, check_size

_COMMENT = "# temporal_fast = "
_VERSION = 1
_FACTS = ("year", "group", "domain", "parser", "annotator", "date")
_ESCAPES = {" ": r"\s", "\t": r"\t", "\n": r"\n", "\r": r"\r", "|": r"\p", "\\": r"\\"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}

Lines = list[tuple[int, str]]


class _Word(NamedTuple):
    line: int
    form: str
    tag: str
    head: str
    before: str
    after: str | None


def read_conllu(stream: Stream, options: Options) -> Records:
    for lines in _blocks(stream):
        try:
            yield _document(lines, stream.file)
        except InputError as error:
            yield error


def _blocks(stream: Stream) -> Iterator[Lines]:
    """The lines of each document: from one `# newdoc` to the next."""
    lines: Lines = []
    size, started = 0, False
    for number, line in enumerate(stream.lines(), 1):
        is_new = re.match(r"#\s*newdoc\b", line) is not None
        if is_new and started:
            yield lines
            lines, size = [], 0
        started = started or is_new or not (line.startswith("#") or line.isspace())
        lines.append((number, line.rstrip("\r\n")))
        size += len(line)
        check_size(size, stream.file)
    if started:
        yield lines


def _document(lines: Lines, file: File) -> Document:
    document = Document("", id=f"{file}:{lines[0][0]}")
    spans: list[tuple[int, int]] = []
    parts: list[str] = []
    tags, heads, starts = [], [], []
    length, gap, has_heads, extra = 0, None, True, None
    for blank, group in itertools.groupby(lines, key=lambda line: not line[1].strip()):
        if blank:
            continue
        rows, new_paragraph = [], False
        for number, line in group:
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
    for document in documents:
        if document.spans is None:
            raise InputError(f"{document.id or 'a document'}: annotate it before writing CoNLL-U")
        stream.write("".join(f"{line}\n" for line in _lines(document, document.spans)))


def _lines(document: Document, spans: list[tuple[int, int]]) -> Iterator[str]:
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
        yield f"# sent_id = {name.replace(' ', '_') or 's'}-{number}"
        yield f"# text = {_one_line(text[spans[first][0] : spans[stop - 1][1]])}"
        for index in range(first, stop):
            start, end = spans[index]
            form, misc = _one_line(text[start:end]) or "_", []
            if form != text[start:end]:
                misc.append(f"Form={_escape(text[start:end])}")
            is_last = index + 1 == len(spans)
            after = text[end : None if is_last else spans[index + 1][0]]
            if after != " " or is_last:
                misc.append(f"SpacesAfter={_escape(after)}" if after else "SpaceAfter=No")
            if index == 0 and start:
                misc.append(f"SpacesBefore={_escape(text[:start])}")
            head, relation = "_", "_"
            if document.heads:
                is_root = document.heads[index] < 0
                head = "0" if is_root else str(document.heads[index] - first + 1)
                relation = "root" if is_root else "dep"
            tag = document.tags[index] if document.tags else "_"
            cells = (index - first + 1, form, "_", "_", tag, "_", head, relation, "_")
            yield "\t".join((*map(str, cells), "|".join(misc) or "_"))
        yield ""


def _one_line(text: str) -> str:
    return " ".join(re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())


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
