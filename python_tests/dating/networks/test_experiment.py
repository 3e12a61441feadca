"""`temporal-fast experiment dating`, and the scores behind it."""

import dataclasses

import pytest

from python_tests.cli.running import run
from temporal_fast import InputError
from temporal_fast._io.pictures import COMPARISON_PICTURES
from temporal_fast.dating import TITLES, ComparisonSettings, compare_daters
from temporal_fast.dating._comparison.settings import MODELS
from temporal_fast.dating._members.baselines.svm import TfidfSvm
from temporal_fast.dating._members.networks.member import NetworkMember
from temporal_fast.formats import write_corpus
from temporal_fast.training import load_experiment, metrics

from .corpus import SMALL, random_documents

QUICK = ["--epochs", "1", "--network", "width=8", "embedding_size=8", "--quiet"]


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    corpus = tmp_path_factory.mktemp("corpus") / "corpus.tfc"
    write_corpus(corpus, random_documents(120))
    return ["experiment", "dating", "--train", str(corpus), *QUICK]


def test_the_whole_comparison(command, tmp_path):
    result = run(*command, "--seeds", "0", "1", "--output", str(tmp_path))
    assert result.code == 0, result.err
    assert all(TITLES[model] in result.out for model in MODELS)
    assert {path.name for path in tmp_path.iterdir()} == {"experiment.json", *COMPARISON_PICTURES}

    record = load_experiment(tmp_path / "experiment.json")
    assert record["config"]["settings"]["network"]["width"] == 8
    assert record["config"]["settings"]["network"]["batch_documents"] == 64
    ids = [name for split in record["splits"].values() for name in split["ids"]]
    assert sorted(ids) == sorted(document.id for document in random_documents(120))
    gold, results = record["splits"]["test"]["years"], record["results"]
    for model in MODELS:
        runs, scores = record["predictions"][model]["test"], results["scores"][model]["test"]
        assert scores["accuracy"] == [metrics.accuracy(gold, years) for years in runs]
        assert scores["mean_error"] == [metrics.mean_absolute_error(gold, years) for years in runs]
    assert results["scores"]["svm"]["test"]["accuracy"][0] > 0.8
    first, second = results["details"]["ac-gcn"]
    assert first["epochs"][0]["loss"] != second["epochs"][0]["loss"]
    pair = [record["predictions"][model]["test"][1] for model in ("svm", "ad3")]
    assert results["mcnemar"]["svm ad3"][1] == metrics.mcnemar(gold, *pair)
    sweep = results["lambda_sweep"]["valid_accuracy"][0]
    valid = [results["scores"][m]["valid"]["accuracy"][0] for m in ("oe-gcn", "ac-gcn", "ad3")]
    assert [sweep[0], sweep[-1], max(sweep)] == valid
    bins = results["accuracy_by_tokens"]["ad3"]
    assert sum(row["documents"] for row in bins) == len(record["splits"]["valid"]["ids"])

    again = run(*command, "--output", str(tmp_path))
    assert again.code != 0 and "--overwrite" in again.err


def test_a_resumed_run_skips_the_finished_models(command, tmp_path, monkeypatch):
    def stop(*arguments):
        raise InputError("stopped")

    arguments = [*command, "--models", "svm", "s-gcn", "--output", str(tmp_path)]
    with monkeypatch.context() as patch:
        patch.setattr(NetworkMember, "fit", stop)
        assert "stopped" in run(*arguments).err
    assert "--resume" in run(*arguments).err
    monkeypatch.setattr(TfidfSvm, "fit", stop)
    result = run(*arguments, "--resume")
    assert result.code == 0 and "TF-IDF + SVM" in result.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--models", "bert"], "unknown model 'bert'"),
        (["--network", "depth=2"], "unknown network setting 'depth'"),
        (["--network", "width=1.5"], "width must be of type int"),
        (["--max-tokens", "3"], "no document of at most 3 tokens"),
    ],
)
def test_a_bad_option_gets_one_line(command, tmp_path, arguments, message):
    result = run(*command, *arguments, "--output", str(tmp_path))
    assert result.code != 0 and message in result.err and result.err.count("\n") == 1


def test_given_splits_and_the_token_filter():
    documents = random_documents(90)
    for index, document in enumerate(documents):
        document.metadata["split"] = ("train", "valid", "test")[index % 3]
    settings = ComparisonSettings(models=["ac-gcn"], network=SMALL, epochs=1, max_tokens=20)
    comparison = compare_daters(documents, settings=settings, progress=False)
    assert comparison.splits["test"].ids == [d.id for d in documents[2::3] if len(d.spans) <= 20]
    too_long = sum(len(document.spans) > 20 for document in documents)
    assert f"over 20 tokens: {too_long}" in comparison.table()


def test_a_year_outside_the_classes_is_never_counted_right():
    test = [dataclasses.replace(d, year=2010) for d in random_documents(8, 2, years=(2006,))]
    settings = ComparisonSettings(models=["svm"])
    parts = random_documents(80), random_documents(8, 1), test
    scores = compare_daters(*parts, settings=settings, progress=False).scores("svm")
    assert scores == {"accuracy": [0], "mean_error": [4]}
