"""A dater trained with `source_column`, on two made-up sources whose years partly overlap."""

import copy
import json
from dataclasses import replace

import numpy as np
import pandas
import pytest
import torch

from python_tests.cli.running import run
from temporal_fast import AD3, Document, InputError, nn
from temporal_fast.cli import main
from temporal_fast.dating import format_range
from temporal_fast.dating._members.census import Census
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
    network = {"width": 16, "batch_documents": 8, "learning_rate": 0.01}
    return train(rows(12), rows(3, seed=2), tune=rows(1, 3), **OPTIONS, network=network, epochs=5)


def member_scores(dater, name, text):
    batch = MemberInput.of([Document(text)])
    return dater.members.by_name[name].scores(batch)[0].sum(dim=1).numpy()


def test_it_learns_every_source_without_an_annotator(mixed):
    assert mixed.evaluate(UNSEEN, progress=False)["accuracy"] == 1
    assert mixed.year_bins == [(1951, 1959), (1970, 1979), *((y, y) for y in range(2001, 2005))]
    assert sorted(mixed.record["sources"]) == sorted(YEARS)
    assert list(mixed.members.networks) == ["era", "profiles", "offsets"]
    assert mixed.annotator_fingerprint is None


def test_the_era_network_tells_periods_apart_by_words_that_sources_share():
    rng = np.random.default_rng(0)
    words = {1800: "whilst thither hath", 1900: "wire motor shall", 2000: "online email okay"}

    def text(year, source):
        return " ".join(rng.permutation(f"{words[year]} the of {source}{year} and to a in".split()))

    archive = [
        {"text": text(year, source), "year": year, "source": source}
        for year in words
        for source in ("gazette", "bulletin") * 12
    ]
    options = {"source_column": "source", "network": {"width": 8, "learning_rate": 0.03}}
    dater = train(archive, tune=archive[::8], members=["era"], bin_years=10, **options)
    found = [member_scores(dater, "era", text(year, "letter")).argmax() for year in words]
    assert found == [0, 1, 2]
    keys = dater.members.by_name["era"].keys
    assert code_of("whilst") in keys and code_of("gazette1800") not in keys


def test_offsets_hold_for_years_that_no_training_text_has(mixed):
    learned, classes = mixed.members.by_name["offsets"], YearClasses.from_years(range(1880, 1900))
    member, rng = type(learned)(learned.network, learned.keys, classes), np.random.default_rng(3)
    endings = ("It closed last year, in 1886.", "It will open in 1895.")
    documents = [Document(f"{news(2001, rng)} {ending} {MOTTOES['gazette']}") for ending in endings]
    scores = member.scores(MemberInput.of(documents))
    assert classes.years[scores[..., 0].argmax(dim=1)].tolist() == [1887, 1893]
    assert not member_scores(mixed, "offsets", FILLER).any()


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
    mixed.save_pretrained(tmp_path / "model")
    loaded = AD3.from_pretrained(tmp_path / "model", device="cpu")
    np.testing.assert_allclose(chances(loaded.predict(texts)), together, atol=1e-12)
    assert loaded.fingerprint == mixed.fingerprint


def test_the_explanation_has_the_era_network_s_attention_and_no_link_attention(mixed):
    text = UNSEEN[3]["text"]
    explanation, era = mixed.explain(text), mixed.members.by_name["era"]
    tokens, attention = explanation.document.tokens, explanation.word_attention
    assert attention.sum() == pytest.approx(1) and explanation.link_attention is None
    assert attention[tokens.index("It")] > 0 and code_of("hereby") not in era.keys
    assert attention[tokens.index("hereby")] == 0


def test_training_mode_gives_every_network_gradients(mixed):
    dater = copy.deepcopy(mixed).train()
    dater([row["text"] for row in UNSEEN])[:, 0].log().sum().backward()
    for network in dater.members.networks.values():
        pools = [one for one in network.modules() if isinstance(one, nn.AttentionPool)]
        assert next(network.parameters()).grad.any()
        assert pools and all(pool.queries.grad.any() for pool in pools)


def test_a_term_is_new_only_if_its_sources_have_earlier_text_without_it(mixed):
    found = {term.text: term.year for term in mixed.newest_terms("Gladly, Place3x0 gladly says.")}
    assert found == {"Place3x0": 2003}


def test_fine_tuning_adds_years_to_the_networks(mixed, tmp_path):
    rng = np.random.default_rng(4)
    added = [Document(news(year, rng), year=year) for year in (2008, 2009) for _ in range(12)]
    mixed.fine_tune(added, progress=False).save_pretrained(tmp_path / "model")
    tuned, text = AD3.from_pretrained(tmp_path / "model", device="cpu"), news(2009, rng)
    assert tuned.predict(text).year == 2009 and tuned.evaluate(UNSEEN)["accuracy"] == 1
    assert member_scores(tuned, "profiles", text).argmax() == 7
    assert member_scores(tuned, "offsets", f"{text} It closed last year, in 2007.").argmax() == 6
    weights = (dater.members.networks["offsets"].embeddings for dater in (mixed, tuned))
    assert torch.equal(*weights)


def test_the_mixture_also_learns_from_folds_and_from_sources_left_out(monkeypatch):
    seen = []

    def fit(members, held_out, **options):
        seen.append(held_out)
        return fit_mixtures(members, held_out, **options)

    monkeypatch.setattr("temporal_fast.dating._training.train.fit_mixtures", fit)
    dater = train(rows(6), rows(1, seed=2), **{**OPTIONS, "members": ["lexical", "passages"]})
    assert len(seen[0].folds.labels) == len(rows(6))
    # Each source is also scored by members that never saw it, in the years that the other has.
    assert sorted(seen[0].tuning.labels) == [2] * 12 + [3] * 12 + [4] * 12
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
