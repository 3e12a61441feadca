"""Prepares what annotator-2 and status-2 learn from and no reader takes as it is.

python scripts/annotator_data.py $TEMPORAL_FAST_DATA prepared
"""

import argparse
import csv
import lzma
import random
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from temporal_fast.formats import read_documents, write_corpus
from temporal_fast.text import Document, Event, Link

# TDG and MEANTIME have these stories too.
TIMESET_REPEATS = ("economy_and_business_organization_closed_3", "crime_and_law_accuse_3_extra")
# For each source, how many passages the teacher labels.
PASSAGES = {
    "public/wikinews-2019-2020": 288,
    "wiki-events/train": 700,
    "public/us-congress-press": 500,
    "public/beige-book": 250,
    "public/us-state-dept": 200,
    "public/white-house": 150,
    "pm-australia/train": 150,
    "sotu/train": 50,
}
PASSAGE_CHARACTERS = 700
CANDIDATES_PER_PASSAGE = 6
FUTURE = re.compile(
    r"\b(would|plans?|planned|expect\w*|scheduled|due to|set to|next|upcoming|tomorrow|agreed to"
    r"|proposed|may|could|said|says|summit|wedding|referendum|election|trial|hearing|meeting)\b"
)


def members(archive: Path) -> dict[str, str]:
    with tarfile.open(archive) as tar:
        files = {member.name: tar.extractfile(member) for member in tar}
        return {name: file.read().decode() for name, file in sorted(files.items()) if file}


def timeset(data: Path) -> Iterator[Document]:
    """Only salient events are marked, so no other word counts as labelled."""
    files = members(data / "labels/timeset.tar.xz")
    for name in files:
        if not name.endswith(".ann") or Path(name).stem in TIMESET_REPEATS:
            continue
        rows = dict(line.split("\t")[:2] for line in files[name].splitlines() if "\t" in line)
        fields = {key: value.split() for key, value in rows.items()}
        marks = {key: fields[row[0].split(":")[1]] for key, row in fields.items() if key[0] == "E"}
        spans = {key: (int(mark[1]), int(mark[-1])) for key, mark in marks.items()}
        ordered = sorted(set(spans.values()))
        links, vague = [], []
        for label, *ends in (row for key, row in fields.items() if key[0] == "R"):
            first, second = (1 + ordered.index(spans[end.split(":")[1]]) for end in ends)
            # Its AFTER says that the second comes after the first.
            if label == "AFTER":
                links.append(Link(first, second, "BEFORE"))
            else:
                vague.append([first, second])
        yield Document(
            files[name.removesuffix("ann") + "txt"],
            events=[Event(*span) for span in ordered],
            times=[],
            links=links,
            id=Path(name).stem,
            metadata={"annotated": [list(span) for span in ordered], "vague_links": vague},
        )


def ewt_with_factuality(data: Path, split: str) -> Iterator[Document]:
    """UD EWT, with the words on whose having happened the annotators of UDS agree."""
    table = members(data / "labels/uds-factuality.tar.xz")["uds-factuality/aligned.tsv"]
    votes: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in csv.DictReader(table.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE):
        if row["split"] == split and row["happened"] in ("true", "false"):
            votes[row["sent_id"]][int(row["word_id"]) - 1].add(row["happened"])
    path = data / f"ud/en_ewt-ud-{split}.conllu.xz"
    names = iter(re.findall(r"# sent_id = (\S+)", lzma.decompress(path.read_bytes()).decode()))
    for document in read_documents(path, dates="ignore"):
        document.metadata["happened"] = [
            [*document.spans[start + word], int(answers == {"true"})]
            for start in document.sentence_starts
            for word, answers in votes[next(names)].items()
            if len(answers) == 1
        ]
        yield document


def gum(data: Path) -> Iterator[Document]:
    """The standard training split."""
    archive = data / "labels/gum-open.tar.xz"
    rows = csv.DictReader(members(archive)["gum-open/split.tsv"].splitlines(), delimiter="\t")
    names = {row["doc"] for row in rows if row["split"] == "train"}
    documents = read_documents([archive / "by", archive / "by-sa"], dates="ignore")
    return (document for document in documents if document.id in names)


def opening(text: str) -> str:
    """Whole sentences, to a little over `PASSAGE_CHARACTERS`."""
    end = re.compile(r"(?<=[a-z]{3}[.?])\s+(?=[A-Z])|\n\n").search(text, PASSAGE_CHARACTERS)
    return text[: end.start()] if end else text


def passages(data: Path) -> Iterator[Document]:
    """News articles whole. Of other sources, half at random and half for talk of the future."""
    for source, count in PASSAGES.items():
        documents = list(read_documents(data / f"dating/{source}.jsonl.xz", dates="ignore"))
        if count == len(documents):
            yield from (Document(document.text, id=document.id) for document in documents)
            continue
        random.Random(0).shuffle(documents)
        drawn = islice(documents, CANDIDATES_PER_PASSAGE * count)
        openings = [Document(opening(document.text), id=document.id) for document in drawn]
        yield from openings[: count // 2]
        others = openings[count // 2 :]
        others.sort(key=lambda one: -len(set(FUTURE.findall(one.text))) / len(one.text))
        yield from others[: count // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    args.output.mkdir(exist_ok=True)
    corpora = {
        "timeset": timeset(args.data),
        "ewt-train": ewt_with_factuality(args.data, "train"),
        "ewt-dev": ewt_with_factuality(args.data, "dev"),
        "ewt-test": ewt_with_factuality(args.data, "test"),
        "gum-train": gum(args.data),
        "passages": passages(args.data),
    }
    for name, documents in corpora.items():
        count = write_corpus(args.output / f"{name}.tfc", documents, overwrite=True)
        print(f"{name}: {count} documents")


if __name__ == "__main__":
    main()
