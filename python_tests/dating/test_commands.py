import json

import pytest

from temporal_fast import AD3, Annotator
from temporal_fast.dating._members.networks.member import NetworkMember

from ..cli.running import run
from ..training.launching import torchrun
from .corpus import EXAMPLES, documents

CATALOGUE = EXAMPLES / "catalogue.csv"
SMALL = ("--network", "width=8", "embedding_size=8", "--epochs", 2, "--device", "cpu")


def train_words(output, *more):
    return "train", "ad3", "--train", CATALOGUE, "--output", output, *SMALL, *more


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dater") / "model"
    result = run(*train_words(folder))
    assert result.code == 0, result.err
    assert "0 datelines masked" in result.err and "2005, 2010, 2020" in result.out
    return folder


def test_a_catalogue_trains_a_model_that_dates_an_article(model):
    assert (
        run("date", "--model", model, EXAMPLES / "article.txt", "--format", "jsonl").rows[0]["year"]
        == 2010
    )
    assert "overwrite" in run(*train_words(model)).error


def test_evaluate_prints_tables_or_json(model):
    table = run("evaluate", "--model", model, CATALOGUE, "--ablation").out
    for part in (
        "mean error",
        "in 80% range",
        "model range 2005, 2010, 2020",
        "band",
        "only lexical",
    ):
        assert part in table
    (scores,) = run("evaluate", "--model", model, CATALOGUE, "--format", "json").rows
    assert scores["documents"] == 36 and scores["accuracy"] > 0.9


def test_an_interrupted_run_resumes_to_the_same_model(model, tmp_path, monkeypatch):
    fit = NetworkMember.fit

    def interrupted(network, *arguments):
        if network.name == "oe-gcn":
            raise KeyboardInterrupt
        return fit(network, *arguments)

    words = train_words(tmp_path / "model")
    with monkeypatch.context() as patch:
        patch.setattr(NetworkMember, "fit", interrupted)
        assert run(*words).code != 0
    assert "--resume" in run(*words).error
    assert run(*words, "--resume").code == 0
    assert (
        AD3.from_pretrained(tmp_path / "model").fingerprint
        == AD3.from_pretrained(model).fingerprint
    )
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_fine_tuning_with_a_test_share(model, tmp_path):
    rows = [json.dumps({"text": d.text, "year": d.year}) for d in documents(20, (2024,))]
    (tmp_path / "new.jsonl").write_text("\n".join(rows))
    words = "--train", tmp_path / "new.jsonl", "--output", tmp_path / "tuned", "--test-share", 0.2
    out = run("train", "ad3", "--fine-tune", model, *words).out
    assert "2005, 2010, 2020, 2024" in out and "100.0%" in out


def test_an_annotated_corpus_and_word_vectors(tmp_path):
    assert run("annotate", CATALOGUE, "--output", tmp_path / "corpus.tfc").code == 0
    (tmp_path / "vectors.txt").write_text("the 1 0 0\nof 0 1 0\n")
    words = "--members", "ac-gcn", "--vectors", tmp_path / "vectors.txt", "-o", tmp_path / "model"
    assert run("train", "ad3", "--train", tmp_path / "corpus.tfc", *words, *SMALL).code == 0
    network = AD3.from_pretrained(tmp_path / "model").members.networks["ac-gcn"]
    assert network.config.embedding_size == 3


def test_cuda_graphs_reach_the_training_loop(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(NetworkMember, "fit", lambda _, data, options: seen.append(options))
    assert run(*train_words(tmp_path / "model", "--members", "oe-gcn", "--cuda-graphs")).code == 0
    assert [options.cuda_graphs for options in seen] == [True]


def test_a_dater_of_raw_text_loads_no_annotator(tmp_path, monkeypatch):
    monkeypatch.delattr(Annotator, "from_pretrained")
    assert run(*train_words(tmp_path / "model", "--members", "lexical")).code == 0
    result = run("date", "--model", tmp_path / "model", EXAMPLES / "article.txt")
    assert result.code == 0 and "2010" in result.out


@pytest.mark.slow
def test_two_processes_train_one_model(tmp_path):
    result = torchrun("temporal_fast", *train_words(tmp_path / "model"))
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Saved a dater") == 1
    assert AD3.from_pretrained(tmp_path / "model").evaluate(CATALOGUE)["accuracy"] > 0.9
