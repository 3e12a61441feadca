"""Memory against the number of documents, and the time and disk for an archive.

Each measurement is a fresh process that runs the real command line. They need `--full-scale`.
"""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from temporal_fast import Annotator
from temporal_fast.formats import Corpus, read_documents, write_corpus

from .watch import Watched

ROOT = Path(__file__).parents[1]
ARCHIVE_DOCUMENTS = 675_000
ARTICLE_TOKENS = 400
ARTICLES = 64
MIXTURE_DOCUMENTS = 4000
YEARS = range(1995, 2011)
# Training may keep this much for each document, beside what the allocator alone adds.
BYTES_A_DOCUMENT = 2048
ALLOCATOR_MIB = 40
# Metadata that no model reads, so that training would be seen to hold its documents in memory.
BALLAST = {"note": "x" * 65_536}

pytest.importorskip("spacy")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads memory from /proc")


@pytest.fixture(scope="module")
def sizes(full_scale):
    return 10_000, 100_000


@pytest.fixture(scope="module")
def sentences():
    examples = [ROOT / "examples" / name for name in ("article.txt", "articles", "catalogue.csv")]
    text = " ".join(document.text for document in read_documents(examples))
    return re.split(r"(?<=[a-z]{3}\.)\s+", text)


def write_texts(path, texts):
    with open(path, "w", encoding="utf-8") as file:
        for number, text in enumerate(texts):
            file.write(json.dumps({"text": text, "year": YEARS[number % len(YEARS)]}) + "\n")
    return path


def notes(count):
    """Texts of five tokens, each with a new name, so that an unbounded cache would show."""
    for number in range(count):
        name = "".join(chr(ord("a") + int(digit)) for digit in f"{number:06}").title()
        yield f"{name} resigned in {YEARS[number % len(YEARS)]}."


def articles(sentences, count):
    """Texts of about `ARTICLE_TOKENS` tokens, in none of which a sentence is repeated."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        words = " ".join(rng.permutation(sentences)).split()
        yield " ".join(words[: round(ARTICLE_TOKENS / 1.13)])


@pytest.fixture(scope="module")
def article_corpus(sentences, tmp_path_factory):
    folder = tmp_path_factory.mktemp("articles")
    texts = write_texts(folder / "articles.jsonl", articles(sentences, ARTICLES))
    write_corpus(folder / "articles.tfc", Annotator.from_pretrained().stream(read_documents(texts)))
    return texts, Corpus(folder / "articles.tfc")


def measured(*command_lines):
    """For each command line, run in turn in one new process: seconds and the peaks so far."""
    with Watched() as process:
        return [process.run(*words) for words in command_lines]


def archive_share(corpus):
    """How many times this corpus goes into the archive, by tokens."""
    return ARCHIVE_DOCUMENTS * ARTICLE_TOKENS / sum(len(document.spans) for document in corpus)


@pytest.mark.parametrize("command", ["annotate", "date", "status"])
def test_streaming(record, command, sizes, article_corpus, tmp_path):
    texts, corpus = article_corpus
    inputs = [write_texts(tmp_path / f"{count}.jsonl", notes(count)) for count in sizes]
    inputs += [write_texts(tmp_path / "one.jsonl", notes(1)), texts]
    suffix = "tfc" if command == "annotate" else "jsonl"
    outputs = [tmp_path / f"out-{number}.{suffix}" for number in range(len(inputs))]

    def measure():
        pairs = zip(inputs, outputs, strict=True)
        small, large, loading, long = measured(*([command, i, "-o", o] for i, o in pairs))
        seconds = (long["seconds"] - loading["seconds"]) * archive_share(corpus)
        return {
            f"peak MiB at {sizes[0]:,}": small["peak"],
            f"peak MiB at {sizes[1]:,}": large["peak"],
            "archive hours": seconds / 3600,
            "archive GB": outputs[-1].stat().st_size * archive_share(corpus) / 1e9,
        }

    title = f"{command}, streaming; an archive is {ARCHIVE_DOCUMENTS:,} x {ARTICLE_TOKENS} tokens"
    figures = record(title, measure)
    written = Corpus(outputs[1]) if suffix == "tfc" else outputs[1].read_bytes().splitlines()
    assert len(written) == sizes[1]
    # The allocator alone moves the peak by a tenth from one chunk to the next.
    assert figures[f"peak MiB at {sizes[1]:,}"] < 1.25 * figures[f"peak MiB at {sizes[0]:,}"]


def test_training_on_a_mapped_corpus(record, sizes, article_corpus, tmp_path):
    annotator, long = Annotator.from_pretrained(), article_corpus[1]
    short = [replace(document, metadata=BALLAST) for document in annotator(list(notes(256)))]

    def corpus(name, documents, count):
        years = np.random.default_rng(0).choice(YEARS, count).tolist()
        dated = (replace(documents[i % len(documents)], year=y) for i, y in enumerate(years))
        write_corpus(tmp_path / name, dated)
        return tmp_path / name

    # With fewer, the mixture would take the rest from training, and more from the larger corpus.
    valid = corpus("valid.tfc", annotator(["Talks ended."]), MIXTURE_DOCUMENTS)
    options = ["--valid", valid, "--epochs", 1]
    corpora = [corpus(f"{count}.tfc", short, count) for count in sizes]
    corpora += [corpus(f"articles-{n}.tfc", long, n * ARTICLES) for n in (1, 3)]
    runs = [
        ["train", "ad3", "--train", c, "-o", c.with_suffix(".model"), *options] for c in corpora
    ]

    def measure():
        small, large, few, many = measured(*runs)
        return {
            f"peak MiB at {sizes[0]:,}, less mapped files": small["unmapped"],
            f"peak MiB at {sizes[1]:,}, less mapped files": large["unmapped"],
            "archive hours": (many["seconds"] - few["seconds"]) * archive_share(long) / 2 / 3600,
        }

    figures = record("train ad3 on a memory-mapped corpus: the default members, one epoch", measure)
    small, large = (figures[f"peak MiB at {size:,}, less mapped files"] for size in sizes)
    assert large - small < ALLOCATOR_MIB + (sizes[1] - sizes[0]) * BYTES_A_DOCUMENT / 2**20
