"""The readers against the corpora's published or separately counted figures."""

import collections
import re

import pytest

from temporal_fast.text import STATUSES, validate

from ..helpers import read

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*left out")]

WIRE_METADATA = re.compile(r"\d{6}[.-]\d{4}|-\d\d-\d\d-\d\d \d{4}|NEWS STORY|^\s*http")


def statuses(documents):
    counts = collections.Counter(event.status for d in documents for event in d.events)
    return tuple(counts[status] for status in STATUSES)


@pytest.mark.parametrize(
    ("source", "count", "events", "labelled"),
    [
        ("timeml/tbaq.tar.xz/TimeBank", 183, 6714, (643, 402, 121)),
        ("timeml/tbaq.tar.xz/AQUAINT", 73, 4431, (731, 686, 85)),
        ("timeml/tempeval-2007.tar.xz/train", 162, 6799, (1588, 487, 360)),
        ("timeml/aquaint-timeml-1.0.tar.xz", 73, 4432, (216, 612, 70)),
        ("timeml/tdg-wikinews.tar.xz", 500, 14779, (7763, 1268, 459)),
        ("anafora/ctakes-demo.tar.xz", 1, 145, (59, 73, 13)),
        # These three link some events to the creation time twice; an event counts once.
        ("timeml/timebank-1.1.tar.xz", 186, 8308, (540, 292, 103)),
        ("timeml/meantime-en.tar.xz", 120, 2107, (284, 244, 96)),
        ("timeml/event-storyline-1.0.tar.xz", 258, 5188, (3005, 1087, 79)),
    ],
)
def test_counts(data_folder, source, count, events, labelled):
    documents = read(data_folder / source)
    assert (len(documents), sum(len(d.events) for d in documents)) == (count, events)
    assert statuses(documents) == labelled
    for document in documents:
        validate(document)
        assert not WIRE_METADATA.search(document.text)


def test_timebank_dense(data_folder):
    links = data_folder / "timeml/timebank-dense.tar.xz/TimebankDense.T3.txt"
    documents = read(data_folder / "timeml/tbaq.tar.xz/TimeBank", links=links)
    splits = collections.Counter(d.metadata["split"] for d in documents)
    assert splits == {"train": 22, "valid": 5, "test": 9}
    assert statuses(documents) == (409, 392, 211)
    assert sum(len(d.links) for d in documents) == 10007 - 4272
    assert sum(len(d.metadata["vague_links"]) for d in documents) == 4272


def test_editions_share_their_groups(data_folder):
    def groups(source):
        return {document.group for document in read(data_folder / "timeml" / source)}

    timebank = groups("tbaq.tar.xz/TimeBank")
    assert groups("tempeval-2007.tar.xz") <= timebank <= groups("timebank-1.1.tar.xz")


def test_ewt(data_folder):
    documents = read(data_folder / "ud/en_ewt-ud-dev.conllu.xz")
    assert len(documents) == 318
    assert sum(len(d.sentence_starts) for d in documents) == 2001
    assert sum(len(d.heads) for d in documents) == 25147
