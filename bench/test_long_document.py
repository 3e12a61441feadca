"""The peak memory of one document of nearly a million tokens, through the command line."""

import re
import sys

import pytest

from temporal_fast.formats import read_documents
from temporal_fast.text import tokenize

from .test_scale import ROOT, measured

TOKENS = 990_000
MOST_BYTES = 1.5e9

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads memory from /proc")


@pytest.mark.parametrize("command", ["annotate", "status", "timeline"])
def test_a_million_tokens(record, command, tmp_path, full_scale):
    """The text has no paragraphs, so every piece is as long as a piece can be."""
    text = " ".join(document.text for document in read_documents(ROOT / "examples/articles"))
    text = re.sub(r"\s+", " ", text) + " "
    (book := tmp_path / "book.txt").write_text(text * (TOKENS // len(tokenize(text)[1])), "utf-8")
    output = tmp_path / ("out.tfc" if command == "annotate" else "out.jsonl")

    def measure():
        (run,) = measured([command, book, "-o", output])
        return {"peak MiB": run["peak"], "seconds": run["seconds"]}

    figures = record(f"{command}, one document of {TOKENS:,} tokens", measure)
    assert figures["peak MiB"] * 2**20 < MOST_BYTES
