import collections
import os
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.text import Link

from ..helpers import mentions, read, words


def neuraldater(tokens, base=0):
    vocabulary = collections.defaultdict(
        int, {w: n for n, w in enumerate(sorted(set(tokens)), base)}
    )
    last = len(tokens) - 1
    part = {
        "X": [[vocabulary[token] for token in tokens]],
        "Y": [3],
        "ET": [[2] + [0] * (last - 1) + [1]],
        "ETIdx": [[0, last]],
        "ETEdges": [[(2, 0, 0), (2, 1, 1), (1, 0, 2)]],
        "DepEdges": [[(-1, last, 0), (last, 0, 1), (0, last, 1)]],
    }
    labels = {"BEFORE": 0, "DURING": 1, "BEGINS": 2}
    return {"voc2id": vocabulary, "et2id": labels, "lbl2id": {1998: 3}, "test": part}


@given(st.lists(words, min_size=2, max_size=8), st.integers(0, 1), st.integers(0, 5))
def test_neuraldater(tmp_path, tokens, base, protocol):
    (document,) = read(tmp_path / "a.pkl", pickle.dumps(neuraldater(tokens, base), protocol))
    assert (document.tokens, document.year) == (tokens, 1998)
    assert (mentions(document), mentions(document, "times")) == (tokens[-1:], tokens[:1])
    assert document.links == [Link(1, 0, "BEFORE"), Link(1, 2, "SIMULTANEOUS")]
    assert document.heads == [len(tokens) - 1] + [-1] * (len(tokens) - 1)
    assert document.metadata == {"split": "test", "class": 3}


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match=r"mkdir.*only plain data"):
        read(tmp_path / "a.pkl", pickle.dumps({"voc2id": MakesAFolder()}))
    assert not (tmp_path / "ran").exists()
