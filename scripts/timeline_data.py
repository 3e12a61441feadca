"""Prepares the corpora that score a timeline's days, actors and merging.

python scripts/timeline_data.py $TEMPORAL_FAST_DATA prepared
"""

import argparse
import csv
import lzma
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from annotator_data import members
from lxml import etree

from temporal_fast import TemporalFastWarning
from temporal_fast.formats import read_documents, write_corpus
from temporal_fast.text import Document, Event

STATUS_OF_DAY = {"beforeDCT": "BEFORE", "DCT": "OVERLAP", "afterDCT": "AFTER"}


def eventtime(data: Path, splits: tuple[str, ...]) -> Iterator[Document]:
    """TimeBank's stories. `metadata["days"]` says on which side of the writing each event falls."""
    table = members(data / "labels/eventtime-dct.tar.xz")["eventtime-dct/event_dct.tsv"]
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    for row in csv.DictReader(table.splitlines(), delimiter="\t"):
        if row["span"] == "SingleDay" and row["split"] in splits:
            labels[row["doc"]][row["eid"]] = STATUS_OF_DAY[row["label"]]
    archive = data / "timeml/tbaq.tar.xz"
    files = {Path(name).stem: text for name, text in members(archive).items()}
    for document in read_documents(archive / "TimeBank", dates="optional"):
        if own := labels.get(document.id):
            ids = re.findall(r'<EVENT [^>]*\beid="(\w+)"', files[document.id])
            events = zip(ids, document.events, strict=True)
            days = [[*event[:2], own[name]] for name, event in events if name in own]
            yield replace(document, metadata={"days": days})


def subjects(data: Path, split: str) -> Iterator[Document]:
    """`metadata["subjects"]`: each verb's span, then the head words' spans of its subject in the
    basic tree, and of those in the enhanced graph."""
    path = data / f"ud/en_ewt-ud-{split}.conllu.xz"
    lines = lzma.decompress(path.read_bytes()).decode().split("\n")
    rows = (line.split("\t") for line in lines if re.match(r"\d+\t", line))
    for document in read_documents(path, dates="ignore"):
        words = [next(rows) for _ in document.spans]
        basic, enhanced = defaultdict(list), defaultdict(list)
        for token, (span, row) in enumerate(zip(document.spans, words, strict=True)):
            start = token - int(row[0])
            if row[7].startswith("nsubj"):
                basic[start + int(row[6])].append(span)
            for head in re.findall(r"(?:^|\|)(\d+):nsubj", row[8]):
                enhanced[start + int(head)].append(span)
        marks = [
            [span, basic[token], enhanced[token]]
            for token, span in enumerate(document.spans)
            if words[token][3] == "VERB"
        ]
        yield Document(document.text, id=document.id, metadata={"subjects": marks})


def coreference(data: Path, topics: tuple[str, ...]) -> Iterator[Document]:
    """MEANTIME's articles. `metadata["coreference"]` names the event of each mention."""
    for name, text in members(data / "timeml/meantime-en.tar.xz").items():
        topic = Path(name).parent.name.removeprefix("corpus_")
        if topic not in topics:
            continue
        with TemporaryDirectory() as folder:
            (path := Path(folder) / "article.xml").write_text(text, "utf-8")
            (document,) = read_documents(path, dates="optional")
        root = etree.fromstring(text.encode())
        # Only some events have a name that holds across articles.
        names = {
            one.get("m_id"): one.get("instance_id") or f"{name} {one.get('m_id')}"
            for one in root.iter("EVENT")
        }
        event_of = {
            source.get("m_id"): names.get(link.find("target").get("m_id"))
            for link in root.iterfind("Relations/REFERS_TO[target]")
            for source in link.iter("source")
        }
        mentions = sorted(
            (min(tokens), max(tokens), mention.get("m_id"))
            for mention in root.iter("EVENT_MENTION")
            if (tokens := [int(anchor.get("t_id")) for anchor in mention.iter("token_anchor")])
        )
        marks = [
            [*event[:2], event_of.get(key) or f"{name} {key}"]
            for event, (*_, key) in zip(document.events, mentions, strict=True)
        ]
        events = [Event(*mark[:2]) for mark in marks]
        yield Document(
            document.text,
            events=events,
            id=document.id,
            group=topic,
            date=document.date,
            year=document.year,
            metadata={"coreference": marks},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore", TemporalFastWarning)  # of TimeML links, which are not read
    args.output.mkdir(exist_ok=True)
    corpora = {
        "days-train": eventtime(args.data, ("train",)),
        "days-test": eventtime(args.data, ("dev", "test")),
        "subjects-dev": subjects(args.data, "dev"),
        "subjects-test": subjects(args.data, "test"),
        "coreference-train": coreference(args.data, ("airbus", "apple", "stock")),
        "coreference-test": coreference(args.data, ("gm",)),
    }
    for name, documents in corpora.items():
        count = write_corpus(args.output / f"{name}.tfc", documents, overwrite=True)
        print(f"{name}: {count} documents")


if __name__ == "__main__":
    main()
