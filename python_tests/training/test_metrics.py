import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from temporal_fast.training import metrics


def test_accuracy_and_error():
    gold, predicted = torch.tensor([2000, 2001, 2002]), np.array([2000, 2004, 2001], dtype="uint16")
    assert metrics.accuracy(gold, predicted) == pytest.approx(1 / 3)
    assert metrics.mean_absolute_error(gold, predicted) == pytest.approx(4 / 3)
    assert metrics.accuracy(gold, predicted, weights=[2, 1, 1]) == 0.5
    assert metrics.mean_absolute_error(gold, predicted, weights=[2, 1, 1]) == 1.0
    with pytest.raises(ValueError, match="3 and 1"):
        metrics.accuracy(gold, [2000])
    with pytest.raises(ValueError, match="no predictions"):
        metrics.accuracy([], [])


@given(st.lists(st.tuples(st.sampled_from("abcx"), st.sampled_from("abcx")), min_size=1))
def test_class_scores_equal_scikit_learn(pairs):
    gold, predicted = map(list, zip(*pairs, strict=True))
    scores = metrics.class_scores(gold, predicted, "abc")
    cases = [(label, [label], "macro") for label in "abc"]
    for key, labels, average in [*cases, *((k, list("abc"), k) for k in ("macro", "micro"))]:
        expected = precision_recall_fscore_support(
            gold, predicted, labels=labels, average=average, zero_division=0
        )
        found = [scores[key][name] for name in ("precision", "recall", "f1")]
        assert found == pytest.approx(expected[:3])
        assert scores[key]["support"] == sum(map(gold.count, labels))


def test_mcnemar_counts_only_disagreements():
    gold, first, second = [1] * 12, [1] * 8 + [0, 1, 0, 2], [0] * 8 + [1, 1, 0, 3]
    assert metrics.mcnemar(gold, first, second) == pytest.approx(2 * (1 + 9) / 2**9)
    assert metrics.mcnemar(gold, second, first) == pytest.approx(2 * (1 + 9) / 2**9)
    assert metrics.mcnemar(gold, first, first) == 1.0


def test_mean_and_spread():
    assert metrics.mean_and_spread([1, 3, 5]) == (3.0, 2.0)
    assert metrics.mean_and_spread([4]) == (4.0, 0.0)
