"""A dater trained with `source_column`, on two made-up sources whose years partly overlap."""

import copy
import json
from dataclasses import replace

import numpy as np
import pandas
import pytest
import torch

from python_tests.cli.running import run
from temporal_fast import AD3, Annotator, Document, InputError
from temporal_fast.cli import main
from temporal_fast.dating import ACGCN, OEGCN, format_range
from temporal_fast.dating._members.census import Census
from temporal_fast.dating._members.excerpts import excerpt_document, read_excerpts
from temporal_fast.dating._members.hashed_text import HashedText, HashedTexts
from temporal_fast.dating._members.protocol import MemberInput
from temporal_fast.dating._members.year_profiles.table import Profiles
from temporal_fast.dating._members.year_profiles.views import VIEWS
from temporal_fast.dating._mixture.ablation import fit_mixtures
from temporal_fast.dating._training.sources import balanced_sample
from temporal_fast.dating._year_classes import YearClasses
from temporal_fast.text._terms import code_of

from .corpus import chances, news, train

YEARS = {"gazette": (1951, 1972, 2001, 2002, 2003), "bulletin": (2001, 2002, 2003, 2004)}
MOTTOES = {"gazette": "The gazette hereby reports it.", "bulletin": "Our bulletin gladly says so."}
OPTIONS = {"members": None, "source_column": "source", "yearly_from": 2000}
FILLER = "The council met and talked about the roads for a long time. " * 8


def rows(per_year, seed=0):
    rng = np.random.default_rng(seed)

    def text(source, year):
        dated = rng.choice([f"It closed last year, in {year - 1}.", f"It will open in {year + 2}."])
        return f"{news(year, rng)} {dated} {MOTTOES[source]}"

    return [
        {"text": text(source, year), "year": year, "source": source}
        for source, years in YEARS.items()
        for year in years
        for _ in range(per_year)
    ]


UNSEEN = rows(1, seed=1)


@pytest.fixture(scope="module")
def mixed():
    network = {"width": 16, "embedding_size": 16, "batch_documents": 8, "learning_rate": 0.02}
    return train(rows(12), rows(3, seed=2), **OPTIONS, network=network, epochs=5)


@pytest.fixture(scope="module")
def annotator():
    return Annotator.from_pretrained(device="cpu")


def member_scores(dater, name, text):
    documents = [Document(text)]
    batch = MemberInput.of(documents, read_excerpts(documents, dater.annotator))
    return dater.members.by_name[name].scores(batch)[0].sum(dim=1).numpy()


def test_it_learns_every_source_with_the_public_networks(mixed):
    assert mixed.evaluate(UNSEEN, progress=False)["accuracy"] == 1
    assert mixed.year_bins == [(1951, 1959), (1970, 1979), *((y, y) for y in range(2001, 2005))]
    assert sorted(mixed.record["sources"]) == sorted(YEARS)
    assert isinstance(mixed.members.networks["ac-gcn"], ACGCN)
    assert isinstance(mixed.members.networks["oe-gcn"], OEGCN)
    assert mixed.record["annotator"] == mixed.annotator.fingerprint


def test_offsets_hold_for_years_that_no_training_text_has(mixed):
    member = copy.copy(mixed.members.by_name["oe-gcn"])
    member.classes = YearClasses.from_years(range(1880, 1900))
    rng = np.random.default_rng(3)
    endings = ("It closed last year, in 1886.", "It will open in 1895.")
    documents = [Document(f"{news(2001, rng)} {ending} {MOTTOES['gazette']}") for ending in endings]
    scores = member.scores(MemberInput.of(documents, read_excerpts(documents, mixed.annotator)))
    assert member.classes.years[scores[..., 0].argmax(dim=1)].tolist() == [1887, 1893]
    assert not member_scores(mixed, "oe-gcn", FILLER).any()


def test_a_word_of_one_genre_is_no_word_of_its_years():
    documents = [Document(row["text"], year=row["year"]) for row in rows(12)]
    sources = np.array([row["source"] == "bulletin" for row in rows(12)], np.int64)
    classes = YearClasses.from_years([d.year for d in documents], yearly_from=2000)
    labels = classes.index([d.year for d in documents])
    census = Census(HashedTexts(documents), labels, sources, classes)
    genre, story = census.keys.searchsorted([code_of("gladly"), code_of("Place2x0")])
    assert census.frequencies[genre] == 48 and census.by_source[genre].toarray().tolist() == [
        [0, 48]
    ]
    assert census.peaks[genre] < 0.02 < 0.5 < census.peaks[story]
    profiles = Profiles.of(census, np.arange(len(census.keys)))
    flat, peaked = profiles.views(profiles.terms_of(map(HashedText.of, ["gladly", "Place2x0"])))
    assert np.abs(flat).max() < 0.1 and classes.years[peaked[0].argmax()] == 2002
    first_use = peaked[VIEWS.index("first use")]
    assert (first_use[classes.years < 2002] < -2).all() and (first_use[3:] > -0.1).all()


def test_the_answer_depends_on_the_text_alone(mixed, tmp_path):
    # Without sums, whose years would come beside the classes.
    texts = [row["text"].replace("last year, ", "") for row in UNSEEN] + ["", FILLER]
    together = chances(mixed.predict(texts))
    alone = np.concatenate([chances(mixed.predict([text])) for text in texts])
    np.testing.assert_allclose(alone, together, atol=1e-5)
    assert np.array_equal(chances(mixed.predict(mixed.annotator(texts))), together)
    mixed.save_pretrained(tmp_path / "model")
    loaded = AD3.from_pretrained(tmp_path / "model", device="cpu")
    assert np.array_equal(chances(loaded.predict(texts)), together)
    assert loaded.fingerprint == mixed.fingerprint


def test_the_excerpt_is_the_opening_and_the_sentences_with_years(annotator):
    text = f"{FILLER}It was built in 1998 and sold in 1999. {FILLER}It cost $2000. {FILLER}"
    read = excerpt_document(Document(text)).tokens
    assert " ".join(read[52:]) == "It was built in 1998 and sold in 1999 ."
    (excerpt,) = read_excerpts([Document(text)], annotator)
    (shifted,) = read_excerpts([Document(text.replace("199", "186"))], annotator)
    assert excerpt.words == shifted.words and excerpt.years[:, 2].tolist() == [1998, 1999]
    for token, node, _ in excerpt.years:
        assert excerpt.mentions[node - 1, 0] <= token < excerpt.mentions[node - 1, 1]
    assert len(excerpt_document(Document(text * 500)).spans) < 300


def test_attention_falls_on_the_words_and_links_of_the_whole_document(mixed):
    explanation = mixed.explain(UNSEEN[3]["text"])
    document = explanation.document
    assert document.tokens[explanation.word_attention.argmax()].startswith(("Place2x", "of"))
    assert explanation.word_attention.sum() == pytest.approx(1)
    assert explanation.link_attention.shape == (len(document.links), 2)
    assert explanation.link_attention.any()


def test_training_mode_gives_both_networks_gradients(mixed):
    dater = copy.deepcopy(mixed).train()
    dater([row["text"] for row in UNSEEN])[:, 0].log().sum().backward()
    assert all(network.embeddings.grad.any() for network in dater.members.networks.values())


def test_fine_tuning_adds_years_to_both_networks(mixed, tmp_path):
    rng = np.random.default_rng(4)
    added = [Document(news(year, rng), year=year) for year in (2008, 2009) for _ in range(12)]
    mixed.fine_tune(added, progress=False).save_pretrained(tmp_path / "model")
    tuned, text = AD3.from_pretrained(tmp_path / "model", device="cpu"), news(2009, rng)
    assert tuned.predict(text).year == 2009 and tuned.evaluate(UNSEEN)["accuracy"] == 1
    assert member_scores(tuned, "ac-gcn", text).argmax() == 7
    assert member_scores(tuned, "oe-gcn", f"{text} It closed last year, in 2007.").argmax() == 6
    weights = (dater.members.networks["oe-gcn"].embeddings for dater in (mixed, tuned))
    assert torch.equal(*weights)


def test_a_few_validation_documents_do_not_weigh_the_members_alone(monkeypatch):
    seen = []

    def fit(members, held_out, **options):
        seen.append(held_out)
        return fit_mixtures(members, held_out, **options)

    monkeypatch.setattr("temporal_fast.dating._training.train.fit_mixtures", fit)
    dater = train(rows(6), rows(1, seed=2), **{**OPTIONS, "members": ["lexical", "passages"]})
    assert len(seen[0].folds.labels) == len(rows(6))
    assert dater.evaluate(UNSEEN, progress=False)["accuracy"] == 1


def test_a_missing_source_column_is_named_and_no_other_option_is_blamed(tmp_path):
    pandas.DataFrame(rows(1)).to_csv(tmp_path / "box.csv")
    words = ("--train", tmp_path / "box.csv", "--source-column", "kind", "--output", tmp_path / "m")
    error = run("train", "ad3", *words).error
    assert "no columns are named 'kind'" in error and "--domain-column" not in error


def test_refitting_needs_the_sources_again(mixed):
    refitted = mixed.refit(rows(6, seed=5), source_column="source", progress=False)
    assert refitted.evaluate(UNSEEN, progress=False)["accuracy"] == 1
    with pytest.raises(InputError, match="names no source"):
        mixed.refit(rows(6), progress=False)


def test_files_frames_and_documents_name_their_sources_alike(tmp_path, capsys):
    table, options = rows(4), {**OPTIONS, "members": ["lexical", "passages"]}
    documents = [
        Document(r["text"], year=r["year"], metadata={"source": r["source"]}) for r in table
    ]
    path = tmp_path / "archive.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in table))
    forms = (table, pandas.DataFrame(table), documents, path)
    (fingerprint,) = {train(form, **options).fingerprint for form in forms}
    flags = "--source-column source --yearly-from 2000 --members lexical passages --quiet"
    main(["train", "ad3", "--train", str(path), "--output", str(tmp_path / "m"), *flags.split()])
    assert AD3.from_pretrained(tmp_path / "m").fingerprint == fingerprint
    assert "1951 to 1959, 1970 to 1979, 2001 to 2004" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"source": "one"}, {}, "one source"),
        ({"source": None}, {}, "names no source"),
        ({}, {"preset": "paper"}, "know no sources"),
        ({}, {"cuda_graphs": True}, "CUDA graphs"),
        ({}, {"members": ["neuraldater"]}, "no form for a mixed archive"),
    ],
)
def test_what_cannot_work_is_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        train([row | change for row in rows(3)], **OPTIONS | options)


def test_a_large_source_gives_way_in_its_fullest_years():
    sources = np.repeat([0, 1, 1], [10, 5, 500])
    years = np.repeat([2000, 2000, 2001], [10, 5, 500])
    kept = balanced_sample(sources, years, 50)
    assert np.histogram(kept, [0, 10, 15, 515])[0].tolist() == [10, 5, 35]


def test_bins_before_single_years():
    classes = YearClasses.from_years([1790, 1851, 1941, 1945, 1946, 1947, 1950], yearly_from=1946)
    assert classes.firsts.tolist() == [1790, 1850, 1940, 1946, 1947, 1950]
    assert classes.lasts.tolist() == [1799, 1859, 1945, 1946, 1947, 1950]
    assert np.diff(classes.bins).tolist() == [6, 9, 1, 1, 3]
    assert classes.index([1945, 1946, 1949]).tolist() == [2, 3, 5]
    assert classes.extended([1948, 1862]).starts[2::3] == (1860, 1947)
    assert format_range(classes.range, classes.gaps) == "1790-1799, 1850-1859, 1940-1947, 1950"
    assert YearClasses(**replace(classes).export()) == classes
