import random

import numpy as np
import pytest

from temporal_fast.text import Document
from temporal_fast.text import _stories as stories
from temporal_fast.text._splitting import assign_folds, split_documents
from temporal_fast.text._stories import find_stories


def prose(seed, length=200):
    generator = random.Random(seed)
    return " ".join(f"w{generator.randrange(5000)}" for _ in range(length))


def test_groups_ids_and_near_copies_join_a_story():
    documents = [
        Document(prose(0), id="a"),
        Document(prose(1), group="g"),
        Document(f"{prose(9)} {prose(0, 150).upper()}"),
        Document(f"{prose(8)} {prose(0, 50)}"),
        Document(prose(2), id="a", group="g"),
        Document(""),
        Document(""),
    ]
    assert find_stories(documents).tolist() == [0, 1, 0, 2, 1, 3, 4]
    assert find_stories(documents, by_id=True).tolist() == [0, 0, 0, 1, 0, 2, 3]
    assert find_stories(documents, by_text=False).tolist() == [0, 1, 2, 3, 1, 4, 5]
    assert find_stories([]).tolist() == []


def test_a_sample_of_the_shingles_finds_the_same_stories(monkeypatch):
    monkeypatch.setattr(stories, "_MAX_SHINGLES", 3000)
    documents = [Document(f"{prose(n % 50)} {prose(100 + n, 10)}") for n in range(100)]
    assert find_stories(documents).tolist() == [*range(50), *range(50)]


def test_a_split_keeps_near_copies_together():
    documents = [Document(f"{prose(n % 50)} {n}", id=str(n % 50), year=2000) for n in range(100)]
    parts = [{document.id for document in part} for part in split_documents(documents)]
    assert list(map(len, parts)) == [40, 5, 5]


@pytest.mark.parametrize("seed", range(3))
def test_folds_keep_stories_and_share_out_each_stratum(seed):
    numbers, strata = np.arange(60) // 2, ["news"] * 40 + ["forum"] * 20
    folds = assign_folds(numbers, strata, 5, seed)
    assert (folds[::2] == folds[1::2]).all()
    assert np.bincount(folds[:40]).tolist() == [8] * 5
    assert np.bincount(folds[40:]).tolist() == [4] * 5
    assert assign_folds(numbers[:4], strata[:4], 5, seed).max() == 1
