"""From raw text, beside what a user would pick instead: scikit-learn to date, spaCy to parse."""

import os
import subprocess
import sys
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest
import torch

from temporal_fast import AD3, Annotator
from temporal_fast.formats import read_documents
from temporal_fast.text import tokenize

from .harness import BRIEF, DEVICE, GPU, Contender

EXAMPLES = Path(__file__).parents[1] / "examples"
DATING = Path(os.environ.get("TEMPORAL_FAST_DATA", ""), "dating")
NEWS = DATING / "news/test.jsonl.xz"
# The world news among the default dater's training text.
PEER_TRAINING = ("wiki-events/train", "public/wiki-events-extra", "public/wikinews-2019-2020")


def news_texts(count):
    """News articles if the corpus is at hand, or else the example articles, repeated."""
    source = NEWS if NEWS.exists() else EXAMPLES / "articles"
    return [document.text for document in islice(cycle(read_documents(source)), count)]


def on_threads(count, run):
    def limited():
        before = torch.get_num_threads()
        torch.set_num_threads(count)
        try:
            return run()
        finally:
            torch.set_num_threads(before)

    return limited


def hashed_linear_model():
    """A linear SVM on the TF-IDF of hashed words and word pairs."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    documents = list(read_documents([DATING / f"{name}.jsonl.xz" for name in PEER_TRAINING]))
    model = make_pipeline(
        HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None),
        TfidfTransformer(sublinear_tf=True),
        LinearSVC(tol=0.01, random_state=0),
    ).fit([document.text for document in documents], [document.year for document in documents])
    # In the other order, every call would copy the weights.
    model[-1].coef_ = np.asfortranarray(model[-1].coef_)
    return model


@pytest.mark.skipif(GPU or not NEWS.exists(), reason="needs a CPU, and dating/ in the data folder")
def test_dating_beside_a_linear_model(compare):
    """Both are scored on all the articles, and timed on every sixth."""
    pytest.importorskip("sklearn")
    documents = list(read_documents(NEWS))
    texts, years = [d.text for d in documents], np.array([d.year for d in documents])
    dater, linear = AD3.from_pretrained(device="cpu"), hashed_linear_model()

    def ours(some):
        return [prediction.year for prediction in dater.predict(some, ignore_stated=True)]

    figures = {}
    for name, predict in (("AD3", ours), ("the linear model", linear.predict)):
        errors = np.abs(predict(texts) - years)
        figures[f"{name}, exact year"] = f"{np.mean(errors == 0):.1%}"
        figures[f"{name}, mean error in years"] = errors.mean()
    timed = texts[::6]
    compare(
        f"Raw text to year, {len(timed)} news articles; accuracy on {len(texts):,}",
        {
            f"AD3, threads: {count}": on_threads(count, partial(ours, timed))
            for count in sorted({1, torch.get_num_threads()})
        },
        {"scikit-learn, hashed": Contender(partial(linear.predict, timed), same=False)},
        items=(len(timed), "articles"),
        figures=figures,
    )


def spacy_peers(texts):
    import spacy

    if GPU or not spacy.util.is_package("en_core_web_sm"):
        return {}
    nlp = spacy.load("en_core_web_sm", exclude=["ner", "lemmatizer", "attribute_ruler"])

    def parse():
        return [len(doc) for doc in nlp.pipe(texts, batch_size=16)]

    return {"spaCy en_core_web_sm, tags and trees": Contender(parse, same=False)}


def test_annotation_beside_spacy(compare):
    """The annotator also finds events, times and temporal links."""
    texts = news_texts(2 if BRIEF else 1024 if GPU else 24)
    annotator = Annotator.from_pretrained(device=DEVICE)

    def annotate():
        return [len(document.spans) for document in annotator.predict(texts)]

    compare(
        f"Raw text to annotation, one thread, {len(texts):,} news articles",
        Contender(on_threads(1, annotate), backend=None),
        spacy_peers(texts),
        items=(sum(len(tokenize(text).words) for text in texts), "tokens"),
    )


@pytest.mark.skipif(GPU, reason="starting CUDA would hide the rest")
def test_start_up(compare):
    def python(*words):
        run = partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
        return Contender(run, same=False, backend=None)

    compare(
        "Start-up, in a new process",
        {
            "temporal-fast date": python("-m", "temporal_fast", "date", EXAMPLES / "article.txt"),
            "import torch": python("-c", "import torch"),
        },
        seconds=0,
    )
