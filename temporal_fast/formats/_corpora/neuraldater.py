"""The processed pickles of NeuralDater and AD3, read without running anything in them."""

import io
import pickle
import pickletools
import re
from typing import Any

from ..._errors import InputError
from ...text import DCT, Document, Event, Time
from .._catalogues.dates import set_date, stamp_date
from .._options import Options, Records, quoted
from .._sources.files import MAX_RECORD_SIZE, File, Stream, check_size
from .link_labels import LINK_OF_LABEL, OTHER_LABELS, Graph

MAX_PICKLE_SIZE = 4 * 2**30
_CHECKED_SIZE = 2**23
"""Checking every opcode in Python would take minutes on a whole corpus."""
_TIME_TOKEN = 2
_FAULTS = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)
_CONTAINERS = {kind.__name__: kind for kind in (list, dict, set, frozenset, tuple, int)}
_CONTAINERS["long"] = int  # Its name in the protocols of Python 2.


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "collections" and name in ("defaultdict", "OrderedDict"):
            return lambda first=(): {} if callable(first) or first is None else dict(first)
        if module in ("builtins", "__builtin__") and name in _CONTAINERS:
            return _CONTAINERS[name]
        raise InputError(f"holds {quoted(f'{module}.{name}')}, and only plain data is loaded")


def read_neuraldater(stream: Stream, options: Options) -> Records:
    file, data = stream.file, _load(stream)
    try:
        words = {index: str(word) for word, index in data["voc2id"].items()}
        labels = {index: str(label).upper() for label, index in data["et2id"].items()}
        years = {index: stamp_date(str(year)) for year, index in data.get("lbl2id", {}).items()}
        parts = {name: dict(data[name]) for name in ("train", "valid", "test") if name in data}
        counts = {name: len(part["X"]) for name, part in parts.items()}
    except _FAULTS as error:
        raise InputError(f"{file}: is not a NeuralDater pickle ({_cause(error)})") from None
    for split, part in parts.items():
        for index in range(counts[split]):
            place = f"{file}:{split}#{index + 1}"
            try:
                row = {key: part[key][index] for key in ("X", "Y", "ETIdx", "ETEdges", "DepEdges")}
                row |= {key: part[key][index] for key in ("ET", "Fname") if key in part}
                document = _document(row, words, labels, file)
                document.id = str(row.get("Fname") or place)
                set_date(document, years.get(row["Y"]) or stamp_date(str(row.get("Fname", ""))))
                document.metadata |= {"split": split, "class": int(row["Y"])}
                yield document
            except _FAULTS as error:
                yield InputError(f"{place}: {_cause(error)}")


def _load(stream: Stream) -> Any:
    content = stream.read(MAX_RECORD_SIZE)
    while block := stream.read(len(content)):
        content += block
        if len(content) > MAX_PICKLE_SIZE:
            raise InputError(f"{stream.file}: is over the limit of {MAX_PICKLE_SIZE:,} bytes")
    try:
        if len(content) < _CHECKED_SIZE:
            _check_memo(content)
        return _PlainUnpickler(io.BytesIO(content), encoding="latin-1").load()
    except InputError as error:
        raise InputError(f"{stream.file}: {error}") from None
    except (pickle.UnpicklingError, EOFError, MemoryError, RecursionError, *_FAULTS) as error:
        raise InputError(f"{stream.file}: is a truncated or damaged pickle") from error


def _check_memo(content: bytes) -> None:
    """The unpickler grows its memo to any index it is told, so a wrong byte costs gigabytes."""
    for operation, argument, _ in pickletools.genops(content):
        if operation.name.endswith("PUT") and argument and argument > len(content):
            raise pickle.UnpicklingError


def _cause(error: Exception) -> str:
    return f"{quoted(error.args[0])} is missing" if isinstance(error, KeyError) else str(error)


def _document(
    row: dict[str, Any], words: dict[int, str], labels: dict[int, str], file: File
) -> Document:
    tokens = [re.sub(r"\s", "_", words.get(index, "UNK")) or "_" for index in row["X"]]
    check_size(sum(map(len, tokens)), "the text")
    spans, start = [], 0
    for token in tokens:
        spans.append((start, start + len(token)))
        start += len(token) + 1
    heads = _heads(row["DepEdges"], len(tokens), file)
    document = Document(" ".join(tokens), spans=spans, heads=heads, domain="news")
    document.sentence_starts = _sentence_starts(heads, tokens)

    graph = Graph(file)
    graph.creation_times.add(DCT)
    for node, position in enumerate(row["ETIdx"], 1):
        if not 0 <= position < len(tokens):
            raise ValueError(f"the node at token {position} is outside the text")
        if "ET" in row and row["ET"][position] == _TIME_TOKEN:
            graph.times[node] = Time(*spans[position])
        else:
            graph.events[node] = Event(*spans[position])
    for source, target, label in row["ETEdges"]:
        if not 0 <= min(source, target) <= max(source, target) <= len(row["ETIdx"]):
            raise ValueError(f"the link {source}-{target} names a node that is missing")
        if labels.get(label) in LINK_OF_LABEL:
            graph.link(source, target, labels[label])
        else:
            file.losses.add(OTHER_LABELS, quoted(labels.get(label, label)))
    return graph.fill(document, statuses_from_links=False)


def _heads(edges: Any, length: int, file: File) -> list[int]:
    """Collapsed dependencies are a graph; the first edges that keep it a forest are used."""
    heads, tree_of = [-1] * length, list(range(length))
    for head, dependent, _ in edges:
        if max(head, dependent) >= length:
            raise ValueError(f"the dependency {head}-{dependent} is outside the text")
        if min(head, dependent) < 0:
            continue
        root = head
        while tree_of[root] != root:
            tree_of[root] = root = tree_of[tree_of[root]]
        if heads[dependent] < 0 and root != dependent:
            heads[dependent], tree_of[dependent] = head, root
        else:
            file.losses.add("dependencies that fit no tree", f"{head}-{dependent}")
    return heads


def _sentence_starts(heads: list[int], tokens: list[str]) -> list[int]:
    """The pickles keep no sentences; one starts after end punctuation that no dependency spans."""
    reach = list(range(len(heads)))
    for token, head in enumerate(heads):
        if head >= 0:
            reach[min(token, head)] = max(reach[min(token, head)], token, head)
    starts, furthest = [], -1
    for token, end in enumerate(reach):
        if token > furthest and (token == 0 or tokens[token - 1] in (".", "!", "?", "''")):
            starts.append(token)
        furthest = max(furthest, end)
    return starts
