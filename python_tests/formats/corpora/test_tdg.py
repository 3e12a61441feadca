import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.text import STATUSES, Link

from ..helpers import mentions, plain_words, read

sentences = st.lists(st.lists(plain_words, min_size=1, max_size=5), min_size=1, max_size=4)


def tdg(sentences, edges):
    lines = ['filename:<doc id="7" url="u"><paragraph:1>:SNT_LIST', "March 27 , 2005"]
    lines += [*map(" ".join, sentences), "EDGE_LIST", "0_0_3\tTimex\t-1_-1_-1\tDepend-on", *edges]
    return "\n".join(lines) + "\n\n"


@given(sentences, st.sampled_from(STATUSES))
def test_tdg(tmp_path, sentences, status):
    edges = [
        f"{n}_{len(s) - 1}_{len(s) - 1}\tEvent\t0_0_3\t{status.lower()}"
        for n, s in enumerate(sentences, 1)
    ]
    first, second = read(tmp_path / "dev.txt", 2 * tdg(sentences, edges[::-1]))
    assert first == second and first.text == " ".join(map(" ".join, sentences))
    assert mentions(first) == [sentence[-1] for sentence in sentences]
    assert {event.status for event in first.events} == {status}
    assert (first.id, first.year, first.metadata) == ("7", 2005, {"split": "valid"})


def test_tdg_punctuation_times_and_faults(tmp_path):
    sentence = ["``", "It", "'s", "over", "''", "-LRB-", "today", "-RRB-", "."]
    edges = ["1_6_6\tTimex\t0_0_3\tDepend-on", "1_3_3\tEvent\t1_6_6\tincluded"]
    (document,) = read(tmp_path / "a.txt", tdg([sentence], edges))
    assert document.text == '"It\'s over" (today).'
    assert (document.links, document.events[0].status) == ([Link(1, 2, "IS_INCLUDED")], None)
    with pytest.raises(InputError, match=r"a\.txt:6: the node '1_9_9' is outside"):
        read(tmp_path / "a.txt", tdg([sentence], ["1_9_9\tEvent\t0_0_3\tbefore"]))
