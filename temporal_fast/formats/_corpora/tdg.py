"""Temporal dependency graphs (Yao et al., 2020): tokenised articles, each with an edge list."""

import itertools
import re

from ..._errors import InputError
from ...text import Document, Event, Time
from .._catalogues.dates import set_date, stamp_date
from .._options import Options, Records, quoted
from .._sources.files import File, Stream
from .link_labels import Graph
from .standard_splits import SPLIT_NAMES
from .tokenised import join_tokens

_ROOT = "-1_-1_-1"


def read_tdg(stream: Stream, options: Options) -> Records:
    for lines in stream.sections("filename:"):
        try:
            if block := [(number, line.strip()) for number, line in lines if line.strip()]:
                yield _article(block, stream.file)
        except InputError as error:
            yield error


def _article(block: list[tuple[int, str]], file: File) -> Document:
    lines = [line for _, line in block]
    place = f"{file}:{block[0][0]}"
    if "EDGE_LIST" not in lines[2:]:
        raise InputError(f"{place}: expected a date, sentences and then EDGE_LIST")
    edges_at = lines.index("EDGE_LIST", 2)
    # Sentence 0 is the date. It stays in the list, empty, so that the others keep their numbers.
    sentences = [[], *(line.split() for line in lines[2:edges_at])]
    paragraphs = re.search(r"<paragraph:([\d_]+)>", lines[0])
    starts = {int(n) for n in re.findall(r"\d+", paragraphs[1])} if paragraphs else set()
    document = join_tokens(sentences, starts)
    spans, firsts = document.spans or [], [0, *itertools.accumulate(map(len, sentences))]

    graph = Graph(file)
    for number, line in block[edges_at + 1 :]:
        row = re.fullmatch(r"((\d+)_(\d+)_(\d+))\s+(Event|Timex)\s+(\S+)\s+(\S+)", line)
        if not row:
            raise InputError(f"{file}:{number}: expected child, type, parent and relation")
        node, kind, parent, label = row[1], row[5], row[6], row[7]
        sentence, first, last = int(row[2]), int(row[3]), int(row[4])
        if sentence == 0:
            graph.creation_times.add(node)
        elif sentence >= len(sentences) or not first <= last < len(sentences[sentence]):
            raise InputError(f"{file}:{number}: the node {quoted(node)} is outside the text")
        else:
            span = spans[firsts[sentence] + first][0], spans[firsts[sentence] + last][1]
            if kind == "Event":
                graph.events[node] = Event(*span)
            else:
                graph.times[node] = Time(*span)
        if parent != _ROOT:
            graph.link(node, parent, label, number)

    name = re.search(r'<doc id="([^"]+)"', lines[0])
    document.id = document.group = name[1] if name else place
    document.domain = "news"
    set_date(document, stamp_date(lines[1]))
    if file.base.stem in SPLIT_NAMES:
        document.metadata["split"] = SPLIT_NAMES[file.base.stem]
    return graph.fill(document)
