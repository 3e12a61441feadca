import collections

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import split_documents
from temporal_fast.text import Document


def catalogue(count, years=10):
    return [Document(f"text {n}", id=str(n), year=2000 + n % years) for n in range(count)]


def ids(parts):
    return [[document.id for document in part] for part in parts]


@given(st.lists(st.tuples(st.integers(0, 3), st.none() | st.sampled_from("abcde"))), st.integers())
def test_each_document_is_in_one_part_with_its_group(extra, seed):
    documents = catalogue(3) + [
        Document(f"more {n}", id=f"x{n}", year=2000 + year, group=group)
        for n, (year, group) in enumerate(extra)
    ]
    parts = split_documents(documents, seed=seed)
    assert all(parts)
    assert sorted(d.id for part in parts for d in part) == sorted(d.id for d in documents)
    groups = [group for part in parts for group in {d.group for d in part} - {None}]
    assert len(groups) == len(set(groups))


def test_the_seed_decides_and_each_year_is_shared_out():
    documents = catalogue(1000)
    parts = split_documents(documents, 0.1, 0.2, seed=1)
    assert ids(parts) == ids(split_documents(documents, 0.1, 0.2, seed=1))
    assert ids(parts) != ids(split_documents(documents, 0.1, 0.2, seed=2))
    for part, size in zip(parts, (70, 10, 20), strict=True):
        counts = collections.Counter(document.year for document in part)
        assert len(counts) == 10 and all(abs(count - size) <= 1 for count in counts.values())


def test_one_document_a_year_and_no_test_set():
    assert list(map(len, split_documents(catalogue(50, years=50), 0.2, 0))) == [40, 10, 0]


def test_undated_rows_are_counted():
    with pytest.warns(TemporalFastWarning, match="left out 2 undated of 22"):
        parts = split_documents([*catalogue(20), Document("a"), Document("b")])
    assert sum(map(len, parts)) == 20
    with pytest.raises(InputError, match="none of the 1 documents has a date"):
        split_documents([Document("a")])


def test_duplicates_across_splits_are_reported():
    documents = [Document(text, year=2000) for text in ("It’s so.", "it's  SO", "Other")]
    with pytest.warns(TemporalFastWarning, match="duplicates across splits: 1 "):
        split_documents(documents)


def test_too_few_groups():
    with pytest.raises(InputError, match="too few groups"):
        split_documents([Document(str(n), year=2000, group="one") for n in range(9)])
