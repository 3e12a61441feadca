"""Anafora's stand-off XML, as projects such as THYME and RED lay it out."""

import re
from typing import Any

from ..._errors import InputError
from ...text import Document, Event, Time
from .._options import quoted
from .._sources.files import File
from .._sources.losses import Losses
from .link_labels import OTHER_LABELS, Graph, check_span, link_label, parse_status

_ANNOTATION_NAME = re.compile(r"(.+)\.([^.]+)\.([^.]+)\.(completed|inprogress)\.xml", re.I)
_PREFERRED_SCHEMAS = ("red-relation", "temporal-relation", "temporal-entity")
_MARKUP = re.compile(
    r"<(DOCID|DOCNO|DATETIME|DATE_TIME|DATELINE)>[^<>]*</\1>|</?[A-Za-z][^<>\n]*>"
    r"|^\[(meta|start section|end section) [^\]\n]*\]",
    re.M,
)


def choose_annotations(files: list[File], losses: Losses) -> list[File]:
    """Of a folder's files, drops annotated texts and all but each text's best annotation."""
    best: dict[tuple[object, str], tuple[tuple[int, bool, bool], File]] = {}
    for file in files:
        if name := _ANNOTATION_NAME.fullmatch(file.base.name):
            schemas = (*_PREFERRED_SCHEMAS, name[2].lower())
            rank = (schemas.index(name[2].lower()), name[3] != "gold", name[4] != "completed")
            key = (file.base.parent, name[1])
            if key not in best or rank < best[key][0]:
                best[key] = (rank, file)
    if files[0].base.parent.parent.name == "source" and any(map(_red_annotation, files)):
        return []
    chosen = {file.path for _, file in best.values()}
    texts = {text.path for _, file in best.values() if (text := _find_text(file))}
    others = {f.path for f in files if _ANNOTATION_NAME.fullmatch(f.base.name)} - chosen
    losses.add("further annotations of a text", min(others, default=""), len(others))
    return [file for file in files if file.path not in texts and file.path not in others]


def anafora_document(root: Any, file: File) -> Document:
    name, source = _document_name(file), _find_text(file)
    if source is None:
        raise InputError(f"{file}: its text, {name}, is neither beside it nor under source/")
    text = source.read_text()
    graph = Graph(file)
    hidden = [match.span() for match in _MARKUP.finditer(text)]
    for entity in root.iterfind("annotations/entity"):
        key, kind = _field(entity, "id") or entity, _field(entity, "type")
        if kind not in ("EVENT", "TIMEX3", "DOCTIME", "SECTIONTIME"):
            continue
        try:
            span = _span(_field(entity, "span"), text)
            if kind == "EVENT":
                status = parse_status(_field(entity, "properties/DocTimeRel"))
                graph.add(key, Event(*span, status), entity.sourceline)
            elif kind == "DOCTIME":
                graph.creation_times.add(key)
                hidden.append(span)
            else:
                graph.add(key, Time(*span), entity.sourceline)
        except InputError as error:
            raise InputError(f"{file}:{entity.sourceline}: {error}") from None
    links = [r for r in root.iterfind("annotations/relation") if _field(r, "type") == "TLINK"]
    for relation in links:
        # RED adds the kind of cause after a slash; the order in time comes before it.
        written, line = _field(relation, "properties/Type"), relation.sourceline
        label = link_label(written.partition("/")[0])
        if not label:
            file.losses.add(OTHER_LABELS, f"{quoted(written)} at line {line}")
            continue
        for target in relation.iterfind("properties/Target"):
            source_id = _field(relation, "properties/Source")
            graph.link(source_id, (target.text or "").strip(), label, line)

    # Markup becomes spaces, so that offsets still index the source file.
    characters = list(text)
    for start, end in hidden:
        characters[start:end] = re.sub(r"\S", " ", text[start:end])
    for event in graph.events.values():
        characters[event.start : event.end] = text[event.start : event.end]
    text = "".join(characters)
    for key, time in list(graph.times.items()):
        if not text[time.start : time.end].strip():
            del graph.times[key]
            graph.add(key, None)

    document = Document(text, id=name, group=name)
    if ".RED-" in file.base.name:
        document.domain = "forum" if re.match(r"[0-9a-f]{32}", name) else "news"
        if splits := file.beside("../../../docs/splits.txt"):
            document.metadata["split"] = _red_split(splits, name)
    return graph.fill(document, graph.layers(has_links=bool(links)), statuses_from_links=False)


def _document_name(file: File) -> str:
    name = _ANNOTATION_NAME.fullmatch(file.base.name)
    return name[1] if name else file.base.stem


def _red_annotation(text: File) -> File | None:
    folder, name = text.base.parent.name, text.base.name
    return text.beside(f"../../annotation/{folder}/{name}.RED-Relation.gold.completed.xml")


def _find_text(file: File) -> File | None:
    name = _document_name(file)
    places = (name, f"{name}.txt", f"../../source/{file.base.parent.name}/{name}")
    return next(filter(None, map(file.beside, places)), None)


def _field(element: Any, path: str) -> str:
    """The first value of a field that may be missing, empty or repeated."""
    return next(filter(None, ((e.text or "").strip() for e in element.iterfind(path))), "")


def _span(written: str, text: str) -> tuple[int, int]:
    if not re.fullmatch(r"\d{1,12},\d{1,12}(;\d{1,12},\d{1,12})*", written.replace(" ", "")):
        raise InputError(f"the span {quoted(written)} is not START,END")
    offsets = [int(offset) for offset in re.findall(r"\d+", written)]
    for start, end in zip(offsets[::2], offsets[1::2], strict=True):
        check_span(start, end, text)
    return min(offsets), max(offsets)


def _red_split(splits: File, name: str) -> str:
    split = "valid"
    for line in map(str.strip, splits.read_text().splitlines()):
        if line.lower().startswith("test set"):
            split = "test"
        elif line.rpartition("/")[2] == name:
            return split
    return "train"
