import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.formats import write_conllu
from temporal_fast.text import Document

from ..helpers import annotated_documents, read


def row(index, form, head="_", tag="NN", misc="_"):
    return f"{index}\t{form}\t_\t_\t{tag}\t_\t{head}\t_\t_\t{misc}\n"


def written(documents):
    stream = io.StringIO(newline="")
    write_conllu(documents, stream)
    return stream.getvalue()


def test_a_treebank(tmp_path):
    content = (
        f"# newdoc id = one\n{row('1-2', 'cannot')}{row(1, 'can', 3)}{row(2, 'not', 3)}"
        f"{row(3, '#go', 0, 'VB', 'SpaceAfter=No')}{row('3.1', 'elided')}{row(4, '_', 3)}\n"
        f"{row(1, 'Yes', 0)}\n# newpar\n{row(1, 'No', 0)}\n"
        f"# newdoc id = two\n{row(1, 'End', tag='_')}"
    )
    first, second = read(tmp_path / "a.conllu", content.replace("\n", "\r\n"))
    assert (first.id, first.text) == ("one", "cannot #go_ Yes\n\nNo")
    assert first.tokens == ["can", "not", "#go", "_", "Yes", "No"]
    assert (first.heads, first.sentence_starts) == ([2, 2, -1, 2, -1, -1], [0, 4, 5])
    assert (first.tags[2], first.events) == ("VB", None)
    assert (second.tokens, second.tags, second.heads) == (["End"], None, None)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("2 b _\n", "2: expected 10 columns"),
        (row(3, "b", 0), "2: expected word 2"),
        (row(2, "b", 9), "2: the head '9'"),
        (row(2, "b", 1), "1: the heads form a cycle"),
    ],
)
def test_faults_name_their_line(tmp_path, second, cause):
    with pytest.raises(InputError, match=rf"a\.conllu:{cause}"):
        read(tmp_path / "a.conllu", row(1, "a", 2) + second)


@given(st.lists(annotated_documents(), min_size=1, max_size=3))
def test_round_trip(tmp_path, documents):
    assert read(tmp_path / "a.conllu", written(documents)) == documents


def test_awkward_text_round_trips(tmp_path):
    document = Document("a\nb\u2028\x1b|", spans=[(0, 3), (4, 5)], sentence_starts=[0], id="x")
    assert "\x1b" not in written([document])
    assert read(tmp_path / "a.conllu", written([document])) == [document]


def test_a_newer_comment_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.conllu:1: .*newer format"):
        read(tmp_path / "a.conllu", '# temporal_fast = {"format_version": 2}\n' + row(1, "a"))


def test_an_exact_id_and_a_known_date_round_trip(tmp_path):
    document = Document("a", spans=[(0, 1)], id=" two  words\t", year=2011, date="2011-05-03")
    (copy,) = read(tmp_path / "a.conllu", written([document]))
    assert (copy.id, copy.date) == (document.id, document.date)


@given(st.lists(annotated_documents(), min_size=1, max_size=3))
def test_what_the_validator_of_universal_dependencies_asks(documents):
    for document, name in zip(documents, [None, "a/b c", "a_b_c"], strict=False):
        document.id = name
    content = written(documents * 2)
    ids = re.findall("^# sent_id = (.*)", content, re.M)
    assert len(set(ids)) == 2 * sum(len(d.sentence_starts) for d in documents)
    assert all(re.fullmatch(r"[\w.-]+", one) for one in ids)
    assert "SpaceAfter=No\n\n# newdoc" not in content
    for sentence in content.strip().split("\n\n"):
        rows = [line.split("\t") for line in sentence.split("\n") if line[0] != "#"]
        assert {row[3] for row in rows} <= {"NOUN", "VERB", "PUNCT"}
        text = "".join(row[1] + " " * ("SpaceAfter=No" not in row[9]) for row in rows)
        assert f"# text = {text.strip()}\n" in sentence


def test_a_direction_mark_is_escaped(tmp_path):
    document = Document("a\u202eb", spans=[(0, 3)], sentence_starts=[0], id="\u202e")
    assert "\u202e" not in written([document])
    assert read(tmp_path / "a.conllu", written([document])) == [document]
