"""The daters without a network."""

import numpy as np
import pytest

from temporal_fast import InputError
from temporal_fast.dating._members.baselines.baseline import fit_columns, tfidf
from temporal_fast.dating._members.baselines.bursty import bursts
from temporal_fast.dating._members.baselines.maxent import year_context
from temporal_fast.dating._members.baselines.svm import _counts
from temporal_fast.dating._members.registry import MEMBERS

from .corpus import YEARS, document_of, odd_documents, random_documents, stored, training_data

BASELINES = {name: MEMBERS[name].kind for name in ("burstysim", "maxent", "svm")}


@pytest.mark.parametrize("years", [YEARS, YEARS[1:3]], ids=["every class", "two classes seen"])
@pytest.mark.parametrize("name", BASELINES)
def test_each_learns_and_round_trips(name, years):
    data = training_data(random_documents(200, years=years), random_documents(20, 1, years))
    baseline = BASELINES[name].fit(data)
    test = random_documents(40, 2, years)
    found = baseline.log_probabilities(test + odd_documents())
    np.testing.assert_allclose(np.exp(found).sum(axis=1), 1, atol=1e-5)
    assert np.mean(np.take(YEARS, found[:40].argmax(axis=1)) == [d.year for d in test]) >= 0.9

    restored = BASELINES[name].restore(name, stored(baseline.export()))
    np.testing.assert_array_equal(restored.log_probabilities(test[:3]), found[:3])
    with pytest.raises(InputError, match="damaged"):
        BASELINES[name].restore(name, stored({name: (baseline.export()[name][0], {})}))


def test_tfidf_is_scikit_learns():
    from sklearn.feature_extraction.text import TfidfVectorizer

    documents = random_documents(30)
    counts = _counts(documents)
    ours = tfidf(counts, fit_columns(counts))
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    theirs = vectorizer.fit_transform(document.text for document in documents)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


def test_a_burst_is_the_run_of_years_with_the_most_excess():
    counts = np.array([[0, 5, 5, 0], [5, 0, 0, 6], [6, 6, 6, 5], [2, 2, 2, 2]])
    assert bursts(counts).tolist() == [[1, 2], [3, 3], [0, 2], [0, -1]]


def test_a_years_context_holds_its_verb_and_tense():
    words = ["it", "will", "open", "in", "2010"]
    document = document_of(words, heads=[2, 2, -1, 4, 2])
    document.tags = ["PRP", "MD", "VB", "IN", "CD"]
    expected = {"before ['in']", "governor open", "verb open", "tense ['will'] VB"}
    assert expected <= set(year_context(4, words, document))


def test_maxent_constraints_date_by_a_year_never_seen():
    """Words alone cannot know that "this 2003" means 2003; the mention classifier can."""

    def mention(year, word, mentioned):
        return document_of([word, str(mentioned)], year=year)

    cues = (("this", 0), ("back", -20), ("until", 20))
    train = [mention(y, word, y + shift) for y in (2001, 2002) for word, shift in cues] * 5
    valid = [mention(2006, "this", 2006)]
    baseline = BASELINES["maxent"].fit(training_data(train, valid))
    assert baseline.settings["share"] < 1
    baseline.settings["share"] = 0
    assert YEARS[baseline.log_probabilities([mention(2003, "this", 2003)]).argmax()] == 2003
