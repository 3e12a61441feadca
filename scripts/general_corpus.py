"""Joins the dated corpora into the mixed archive that the `general` dater is trained on.

python scripts/general_corpus.py $TEMPORAL_FAST_DATA/dating archive.jsonl
"""

import argparse
import json
import lzma
from pathlib import Path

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


def main() -> None:
    parser = argparse.ArgumentParser(description="Joins the dated corpora into one archive.")
    parser.add_argument("folder", type=Path, help="the folder of the dated corpora")
    parser.add_argument("output", type=Path, help="the JSON Lines file to write")
    args = parser.parse_args()
    with args.output.open("w", encoding="utf-8") as output:
        for source, names in SOURCES.items():
            for name in names:
                with lzma.open(args.folder / f"{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
                    for row in map(json.loads, lines):
                        # A group is often a day, which must not join the texts of two sources.
                        group = f"{source} {row['group']}"
                        own = {"text": row["text"], "year": row["year"], "group": group}
                        print(json.dumps({**own, "source": source}), file=output)


if __name__ == "__main__":
    main()
