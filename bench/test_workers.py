"""`date` with a worker for each core, beside one process with a thread for each.

The time includes loading the models, but not starting Python.
"""

import html
import itertools
import json
import os
import sys
from pathlib import Path

import pytest

from temporal_fast.formats import read_documents

from .harness import Contender
from .watch import Watched

ARTICLES = {"catalogue": 400, "pages": 150}
MENU = "".join(f'<li><a href="/{number}">Section {number}</a></li>' for number in range(150))


@pytest.fixture(scope="module")
def texts(full_scale):
    source = Path(os.environ.get("TEMPORAL_FAST_DATA", ""), "dating/news/valid.jsonl.xz")
    if not (source.exists() and sys.platform == "linux"):
        pytest.skip("needs Linux, and dating/news in TEMPORAL_FAST_DATA")
    documents = read_documents(source, dates="ignore")
    return [document.text for document in itertools.islice(documents, max(ARTICLES.values()))]


def write_catalogue(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def write_pages(path, texts):
    path.mkdir()
    for number, text in enumerate(texts):
        article = "".join(f"<p>{html.escape(line)}</p>" for line in text.splitlines())
        page = f"<html><body><div><ul>{MENU}</ul></div><article>{article}</article></body></html>"
        (path / f"{number:04}.html").write_text(page, "utf-8")


def years(path):
    return [(row["id"], row["year"]) for row in map(json.loads, path.read_bytes().splitlines())]


@pytest.mark.parametrize(
    ("kind", "write"), [("catalogue", write_catalogue), ("pages", write_pages)]
)
def test_date(compare, texts, kind, write, tmp_path):
    source, peaks = tmp_path / kind, {}
    write(source, texts[: ARTICLES[kind]])

    def contender(workers, process):
        name = f"--workers {workers}"

        def run():
            options = ["--workers", workers, "-o", tmp_path / f"{workers}.jsonl", "--overwrite"]
            peaks[f"peak MiB, {name}"] = process.run("date", source, *options)["peak"]

        return {name: Contender(run, same=False, backend=None)}

    with Watched() as several, Watched() as one:
        compare(
            f"`date` on {ARTICLES[kind]} news articles, as {kind}",
            contender("auto", several),
            contender("1", one),
            items=(ARTICLES[kind], "articles"),
            figures=peaks,
        )
    assert years(tmp_path / "auto.jsonl") == years(tmp_path / "1.jsonl")
