"""Joins the dated corpora into the two files that the `general` dater is trained and tuned on.

python scripts/general_corpus.py $TEMPORAL_FAST_DATA archive.jsonl tuning.jsonl
"""

import argparse
import json
import warnings
from collections.abc import Iterable
from pathlib import Path

from temporal_fast import TemporalFastWarning
from temporal_fast.formats import read_documents

# Corpora of one kind of text are one source, whose years then cover more ground.
# wiki-on-this-day is left out: it is modern prose, labelled with the years of its events.
SOURCES = {
    "wiki-events": ["wiki-events/train", "wiki-events/valid", "public/wiki-events-extra"],
    "pm-australia": ["pm-australia/train", "pm-australia/valid", "public/pm-australia-early"],
    "presidents": ["sotu/train", "sotu/valid", "archive/presidents"],
    "us-congress": ["public/us-congress-press", "public/us-senate-press"],
    "us-state-dept": ["public/us-state-dept"],
    "white-house": ["public/white-house"],
    "un-debate": ["public/un-debate"],
    "beige-book": ["public/beige-book"],
    "wikinews": ["public/wikinews-2019-2020"],
    "books": ["archive/books"],
    "newspapers": ["archive/old-newspapers", "archive/australasian-newspapers"],
    "pamphlets": ["archive/evans-imprints", "archive/ecco-1790s"],
    "royal-society": ["archive/royal-society"],
    "cables": ["archive/frus", "archive/dfat-documents"],
    "fed-speeches": ["archive/fed-speeches"],
    "agency-blogs": ["archive/us-agency-blogs"],
    "python-peps": ["archive/python-peps"],
    "acl-abstracts": ["archive/acl-abstracts"],
}
GENRES = ("letters", "testimony", "newspapers", "memoirs", "oral-arguments", "captions")
# The genres share one set of weights, which then has to suit any genre.
TUNING = {
    "news": [
        "dating/news/valid.jsonl.xz",
        "dating/news/reuters-1987-valid.jsonl.xz",
        "timeml/meantime-en.tar.xz",
        "timeml/event-storyline-1.0.tar.xz",
    ],
    "other": [f"dating/genres/{genre}-valid.jsonl.xz" for genre in GENRES],
}


def write(output: Path, column: str, files: Iterable[tuple[str, Path]]) -> None:
    """Writes the dated documents of `files`, each with its file's name for it under `column`."""
    with output.open("w", encoding="utf-8") as lines:
        for name, path in files:
            for document in read_documents(path, dates="required"):
                # A group is often a day, which must not join the texts of two sources.
                group = document.group and f"{name} {document.group}"
                row = {"text": document.text, "year": document.year, "group": group, column: name}
                if document.year is not None:
                    print(json.dumps(row), file=lines)


def main() -> None:
    parser = argparse.ArgumentParser(description="Joins the dated corpora.")
    parser.add_argument("folder", type=Path, help="the folder that holds dating/ and timeml/")
    parser.add_argument("archive", type=Path, help="the training file to write")
    parser.add_argument("tuning", type=Path, help="the tuning file to write")
    args = parser.parse_args()
    warnings.simplefilter("ignore", TemporalFastWarning)  # of TimeML links, which are not read
    corpora = ((source, name) for source, names in SOURCES.items() for name in names)
    write(args.archive, "source", ((s, args.folder / f"dating/{n}.jsonl.xz") for s, n in corpora))
    tuning = ((kind, args.folder / name) for kind, names in TUNING.items() for name in names)
    write(args.tuning, "domain", tuning)


if __name__ == "__main__":
    main()
