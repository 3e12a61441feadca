"""The commands on raw news text, with their default models, beside those of an earlier build.

Install that build with `pip install --no-deps --target FOLDER`, and pass `--earlier-build FOLDER`.
A command's time includes loading its models, but not starting Python.
"""

import itertools
import json
import os
from pathlib import Path

import pytest

from temporal_fast.formats import read_documents

from .harness import Contender
from .watch import Watched

ARTICLES = 200


@pytest.fixture(scope="module")
def earlier_build(request):
    if not (folder := request.config.getoption("--earlier-build")):
        pytest.skip("needs --earlier-build")
    return folder.resolve()


@pytest.fixture(scope="module")
def news(tmp_path_factory):
    source = Path(os.environ.get("TEMPORAL_FAST_DATA", ""), "dating/news/valid.jsonl.xz")
    if not source.exists():
        pytest.skip("needs dating/news in TEMPORAL_FAST_DATA")
    documents = itertools.islice(read_documents(source, dates="ignore"), ARTICLES)
    path = tmp_path_factory.mktemp("news") / "news.jsonl"
    path.write_text("".join(json.dumps({"text": one.text}) + "\n" for one in documents))
    return path


@pytest.mark.parametrize("command", ["annotate", "date", "status"])
def test_command(compare, earlier_build, news, command, tmp_path):
    output = tmp_path / ("out.tfc" if command == "annotate" else "out.jsonl")
    peaks = {}

    def contender(name, process):
        def run():
            reply = process.run(command, news, "-o", output, "--overwrite")
            peaks[f"peak MiB less mapped files, {name}"] = reply["unmapped"]

        return {name: Contender(run, same=False, backend=None)}

    with Watched() as ours, Watched(earlier_build) as theirs:
        compare(
            f"`{command}` on {ARTICLES} news articles",
            contender("temporal_fast", ours),
            contender("the earlier build", theirs),
            items=(ARTICLES, "articles"),
            figures=peaks,
        )
