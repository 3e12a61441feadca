from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
from scipy import optimize, sparse, special

from temporal_fast import AD3, Document, InputError, TemporalFastWarning
from temporal_fast.dating._logit import fit_logit
from temporal_fast.dating._members.protocol import Channel
from temporal_fast.dating._mixture.mixtures import probabilities
from temporal_fast.dating._mixture.stacking import HeldOut, Scored, Stacker, fit_convex
from temporal_fast.dating._training import documents as _data
from temporal_fast.dating._year_classes import YearClasses

from .corpus import EXAMPLES, YEARS, accuracy, chances, documents, place, train

UNSEEN = documents(10, seed=1)


def test_the_default_recipe_learns_from_a_few_dozen_documents(small):
    assert small.members.names == ["lexical", "passages", "calendar", "ac-gcn", "oe-gcn"]
    assert list(small.predict(UNSEEN[0]).probabilities) == list(YEARS)
    assert accuracy(small, UNSEEN) == 1
    assert small.record["annotator"] == small.annotator.fingerprint


def test_saving_changes_no_answer(small, tmp_path):
    small.save_pretrained(tmp_path / "model")
    loaded = AD3.from_pretrained(tmp_path / "model", device="cpu")
    assert np.array_equal(chances(loaded.predict(UNSEEN)), chances(small.predict(UNSEEN)))
    assert loaded.fingerprint == small.fingerprint
    with pytest.raises(InputError, match="overwrite"):
        small.save_pretrained(tmp_path / "model")


@pytest.mark.filterwarnings("ignore:.*trained on the output")
def test_a_model_of_format_version_1_still_loads():
    dater = AD3.from_pretrained(Path(__file__).parent / "fixtures" / "dater-v1", device="cpu")
    assert len(dater.members.names) == 5 and accuracy(dater, UNSEEN) == 1


@pytest.mark.parametrize("name", ["lexical", "passages", "s-gcn", "svm", "burstysim"])
def test_a_member_trains_alone_by_name(name, tmp_path):
    dater = train(documents(8), documents(3, seed=2), members=[name], epochs=15, patience=None)
    dater.save_pretrained(tmp_path / "model")
    assert accuracy(AD3.from_pretrained(tmp_path / "model"), UNSEEN) > 0.75


def test_the_paper_s_recipe_mixes_its_two_networks_by_lambda():
    dater = train(documents(4), documents(2, seed=2), members=None, preset="paper")
    mixture, annotated = dater._mixtures["all members"], dater.annotator(UNSEEN)
    first, second = (np.exp(n.log_probabilities(annotated)) for n in dater.members.network_members)
    mixed = (mixture.weight * first + (1 - mixture.weight) * second) ** (1 / mixture.temperature)
    assert dater.members.names == ["ac-gcn", "oe-gcn"]
    assert not dater.members.networks["ac-gcn"].config.profiles
    expected = mixed / mixed.sum(1, keepdims=True)
    np.testing.assert_allclose(chances(dater.predict(annotated)), expected, rtol=1e-4)


def scored(*channels, labels):
    return Scored(np.stack(channels, 2), np.zeros((len(labels), 2)), labels, np.ones(len(labels)))


def test_lambda_is_the_one_with_the_best_validation_accuracy():
    # The first document is right only for a lambda above 1/3, and the second only below 1/2.
    first, second = np.log([[[0.9, 0.1], [0.3, 0.7]], [[0.3, 0.7], [0.7, 0.3]]])
    valid = scored(first, second, labels=np.array([0, 0]))
    assert 1 / 3 < fit_convex(valid, [0, 1], YearClasses.from_years([1, 2])).weight <= 1 / 2


def test_the_mixture_calibrates_a_boastful_member_and_ignores_noise():
    rng, classes = np.random.default_rng(0), YearClasses.from_years(range(6))
    logits = rng.normal(size=(3000, 6)) * 1.5
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    valid = scored(10 * logits, rng.normal(size=logits.shape), labels=labels)
    mixture = Stacker(HeldOut(valid), [Channel("boastful"), Channel("noise")], classes).fit([0, 1])
    truth = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    assert (
        np.abs(probabilities(mixture, valid.scores, valid.measures, classes) - truth).mean() < 0.02
    )


def test_classes_can_be_bins_with_gaps():
    dater = train(documents(6, (1851, 1858, 1863, 1902)), bin_years=10)
    prediction = dater.predict(documents(1, (1863,), seed=1)[0])
    assert list(prediction.probabilities) == [1855, 1865, 1902]
    assert (prediction.year, prediction.interval) == (1865, (1860, 1899))  # over the gap beside it


def test_fine_tuning_adds_a_year_and_forgets_none(small, tmp_path):
    before = chances(small.predict(UNSEEN))
    small.fine_tune(documents(12, (2009,)), progress=False).save_pretrained(tmp_path / "model")
    tuned = AD3.from_pretrained(tmp_path / "model")
    assert tuned.year_range == (2001, 2009)
    assert accuracy(tuned, UNSEEN) == accuracy(tuned, documents(10, (2009,), seed=1)) == 1
    assert np.array_equal(chances(small.predict(UNSEEN)), before)


def test_fine_tuning_on_all_years_also_trains_the_networks(small):
    def renamed(dated):
        return [replace(d, text=d.text.replace("Place", "Town")) for d in dated]

    tuned = small.fine_tune(renamed(documents(8, (1999, *YEARS))), epochs=2, progress=False)
    assert accuracy(small, renamed(UNSEEN)) < 0.6 and accuracy(tuned, renamed(UNSEEN)) == 1
    assert tuned.members.lexicon.class_years.tolist() == [1999, *YEARS]
    assert accuracy(tuned, UNSEEN) > 0.9


def test_refitting_replaces_the_text_members_and_keeps_the_rest(small):
    refitted = small.refit(documents(15, seed=4), progress=False)
    assert refitted.members.text["lexical"].class_sizes.tolist() == [15] * 4
    assert refitted._mixtures is small._mixtures and accuracy(refitted, UNSEEN) == 1
    with pytest.raises(InputError, match="2007 has none"):
        small.refit(documents(3, YEARS[:3]))


def test_datelines_are_masked_and_counted():
    def dated(year):
        return f"LONDON, March 3, {year} - The council of {place(2001, 0)} opened a bridge."

    leaky = [Document(f"{dated(y)} Item {n}.", year=y) for y in YEARS for n in range(8)]
    valid = [Document(f"{dated(y)} Item 9.", year=y) for y in YEARS]
    masked, kept = train(leaky, valid), train(leaky, valid, mask_datelines=False)
    assert masked.record["training"]["datelines_masked"] == masked.record["training"]["documents"]
    assert kept.evaluate(leaky, mask_datelines=False)["accuracy"] == 1
    scores = kept.evaluate(leaky)
    assert scores["datelines_masked"] == len(leaky) and scores["accuracy"] < 0.5


def test_a_split_that_the_file_records_is_kept():
    parts = {"train": documents(4), "valid": documents(2, seed=2), "test": documents(1, seed=3)}
    marked = [replace(d, metadata={"split": name}) for name, part in parts.items() for d in part]
    assert train(marked).fingerprint == train(parts["train"], parts["valid"]).fingerprint


def test_an_annotator_with_a_parser_is_refused(small):
    with pytest.raises(InputError, match="not both"):
        AD3.from_pretrained("sotu", annotator=small.annotator, parser="stanza")


def test_the_calendar_s_sparse_design_and_a_dense_one_have_one_optimum():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(200, 3, 4)) * (rng.random((200, 3, 4)) < 0.5)
    offsets = np.log([0.5, 0.3, 0.2])
    labels = (design @ [2, -1, 0, 1] + offsets + rng.gumbel(size=(200, 3))).argmax(axis=1)

    def loss(weights):
        logs = special.log_softmax(design @ weights + offsets, axis=1)
        return np.square(weights - 1).sum() - logs[np.arange(200), labels].sum()

    expected = optimize.minimize(loss, np.ones(4)).x
    for form in (np.asarray, sparse.csr_matrix):
        found = fit_logit(form(design.reshape(-1, 4)), labels, np.ones(4), 2.0, offsets=offsets)
        np.testing.assert_allclose(found, expected, atol=0.02)


def test_a_data_frame_with_undated_rows_is_enough():
    frame = pandas.read_csv(EXAMPLES / "catalogue.csv")
    frame.loc[0, "date"] = None
    with pytest.warns(TemporalFastWarning, match="1 undated"):
        dater = train(frame)
    assert dater.predict("Hurricane Katrina has flooded New Orleans.").year == 2005


def test_annotating_to_disk_gives_the_same_model(small, monkeypatch):
    monkeypatch.setattr(_data, "_IN_MEMORY_DOCUMENTS", 0)
    assert train(documents(12), members=None).fingerprint == small.fingerprint


@pytest.mark.parametrize(
    ("dated", "options", "message"),
    [
        (documents(5, (2001,)), {}, "at least two"),
        ([], {}, "no dated documents|none of"),
        ([Document("No year.")], {}, "has a date"),
        (documents(3), {"members": ["oracle"]}, "unknown member 'oracle'.*neuraldater"),
        (documents(3), {"preset": "best"}, "unknown preset"),
        (documents(3), {"network": {"depth": 3}}, "depth"),
        (documents(3), {"vectors": "absent.txt"}, "absent.txt"),
        (documents(3), {"epochs": 0}, "epochs"),
    ],
)
def test_what_cannot_be_trained_is_refused(dated, options, message):
    with pytest.raises(InputError, match=message):
        train(dated, **options)


def test_scores_are_those_worked_out_by_hand(small):
    right = documents(3, (2001,), seed=3)
    two_years_off = replace(right[0], year=2003)
    scores = small.evaluate([*right, two_years_off, Document("Undated.")], ablation=True)
    assert (scores["documents"], scores["undated"]) == (4, 1)
    assert (scores["accuracy"], scores["mean_error"], scores["coverage"]) == (0.75, 0.5, 0.75)
    assert (scores["years_alike"]["accuracy"], scores["years_alike"]["mean_error"]) == (0.5, 1)
    assert {year: row["mean_error"] for year, row in scores["by_year"].items()} == {
        "2001": 0,
        "2003": 2,
    }
    assert sum(band["documents"] for band in scores["by_confidence"].values()) == 4
    assert scores["ablation"]["all members"]["accuracy"] == 0.75
    assert {"only lexical", "without networks", "without calendar"} < scores["ablation"].keys()
