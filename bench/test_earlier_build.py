"""The commands on raw news text, with their default models, beside those of an earlier build.

Install that build with `pip install --no-deps --target FOLDER`, and pass `--earlier-build FOLDER`.
A command's time includes loading its models, but not starting Python. Each call reads the next
articles: on a text that it has read before, a process would find every word in its caches.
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
    lines = [json.dumps({"text": one.text}) for one in read_documents(source, dates="ignore")]
    folder, parts = tmp_path_factory.mktemp("news"), len(lines) // ARTICLES
    paths = [folder / f"{part}.jsonl" for part in range(parts)]
    for part, path in enumerate(paths):
        path.write_text("\n".join(lines[part::parts][:ARTICLES]))
    return paths


@pytest.mark.parametrize("command", ["annotate", "date", "status"])
def test_command(compare, earlier_build, news, command, tmp_path):
    output = tmp_path / ("out.tfc" if command == "annotate" else "out.jsonl")
    peaks = {}

    def contender(name, process):
        paths = itertools.cycle(news)

        def run():
            reply = process.run(command, next(paths), "-o", output, "--overwrite")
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
