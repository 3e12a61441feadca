"""TDG, CAT, Anafora, Gigaword and NeuralDater, on files written here."""

import collections
import os
import pickle
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.text import STATUSES, Link, validate

from .helpers import mentions, plain_words, read, save, texts, words
from .test_conllu import row
from .test_timeml import timeml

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


def cat(name, sentences, marks, label):
    tokens = "".join(
        f'<token t_id="{s}.{t}" sentence="{s}">{word}</token>\n'
        for s, sentence in enumerate(sentences)
        for t, word in enumerate(sentence)
    )
    marks = "".join(
        f'<{tag} m_id="{n}"><token_anchor t_id="{token}"/></{tag.split()[0]}>'
        for n, (tag, token) in enumerate(marks)
    )
    link = f'<TLINK {label}><source m_id="0"/><target m_id="1"/></TLINK>'
    return (
        f'<Document doc_name="{name}">{tokens}<Markables>{marks}</Markables>'
        f"<Relations>{link}</Relations></Document>"
    )


@given(sentences)
def test_event_storyline(tmp_path, sentences):
    opening = [["http", ":", "2009"], ["7", "am", "Dec", "7"], ["Updated", "Dec", ".", "8", "2009"]]
    marks = [('TIME_DATE DCT="TRUE" value="t_2009:12:7"', "1.2"), ("NEG_ACTION_STATE", "3.0")]
    save(tmp_path / "split.tsv", "3\ttest\n")
    content = cat("3_1ecbplus.xml", opening + sentences, marks, 'relType="AFTER"')
    (document,) = read(tmp_path / "3/a.xml", content)
    assert document.tokens == [word for sentence in sentences for word in sentence]
    assert (mentions(document), document.events[0].status) == ([sentences[0][0]], "BEFORE")
    assert (document.year, document.group) == (2009, "topic-3")
    assert document.metadata == {"annotated": [[0, len(" ".join(sentences[0]))]], "split": "test"}


def test_meantime_is_labelled_in_its_opening_only(tmp_path):
    lines = [["Wall", "falls"], ["May", "3", ",", "2009"], *[["Yes", "."]] * 4, ["Later", "."]]
    marks = [("EVENT_MENTION", "0.1"), ('TIMEX3 functionInDocument="NONE"', "1.0")]
    (document,) = read(tmp_path / "a.xml", cat("wall", lines, marks, 'reltype="BEFORE"'))
    assert document.text == "Wall falls\n\nYes. Yes. Yes. Yes. Later."
    assert (document.year, document.times, document.links) == (2009, [], [])
    assert document.metadata["annotated"][-1][1] == document.text.index(" Later")


def anafora(entities, relation=""):
    rows = "".join(
        f"\n<entity><id>{n}@e</id><span>{span}</span><type>{kind}</type><properties>"
        f"<DocTimeRel/><DocTimeRel>{label}</DocTimeRel></properties></entity>"
        for n, (span, kind, label) in enumerate(entities)
    )
    return f"<data><annotations>{rows}{relation}</annotations></data>"


@given(texts(), words, st.sampled_from([*STATUSES, "BEFORE/OVERLAP", "BEFORE-OVERLAP"]))
def test_anafora_offsets_count_characters_and_line_ends(tmp_path, before, word, label):
    save(tmp_path / "n.1/n.1", before + word)
    save(tmp_path / "n.1/n.1.Coreference.gold.completed.xml", anafora([]))
    save(tmp_path / "n.1/n.1.Temporal-Relation.first.inprogress.xml", anafora([]))
    entity = (f"{len(before)},{len(before + word)}", "EVENT", label)
    save(tmp_path / "n.1/n.1.Temporal-Relation.gold.completed.xml", anafora([entity]))
    (document,) = read(tmp_path)
    assert (document.id, mentions(document)) == ("n.1", [word])
    assert document.events[0].status == (label if label in STATUSES else "OVERLAP")


def test_red(tmp_path):
    post = "0a" * 16 + ".mpdf"
    source = '<post datetime="2011-05-06">\r\n2011-05-06 We gave it up.</post>'
    entities = [
        ("44,48;52,54", "EVENT", "BEFORE"),
        ("30,40", "DOCTIME", ""),
        ("41,43", "ENTITY", ""),
    ]
    relation = (
        "<relation><type>TLINK</type><properties><Source>0@e</Source><Type>BEFORE/CAUSES</Type>"
        "<Target>1@e</Target></properties></relation>"
    )
    for name in (f"deft/{post}", "proxy/NYT_ENG_1.2", "proxy/NYT_ENG_1.3"):
        save(tmp_path / f"data/source/{name}", source)
        annotation = tmp_path / f"data/annotation/{name}.RED-Relation.gold.completed.xml"
        save(annotation, anafora(entities, relation))
    save(tmp_path / "docs/splits.txt", f"dev set:\ndeft/{post}\n\ntest set:\nproxy/NYT_ENG_1.3\n")
    documents = read(tmp_path)
    assert [(d.domain, d.metadata["split"]) for d in documents] == [
        ("forum", "valid"),
        ("news", "train"),
        ("news", "test"),
    ]
    assert (len(documents[0].text), documents[0].text.strip()) == (len(source), "We gave it up.")
    assert (mentions(documents[0]), documents[0].links) == (["gave it up"], [Link(1, 0, "BEFORE")])


@pytest.mark.parametrize(
    ("span", "label", "cause"),
    [("0,99", "AFTER", "the span 0-99"), ("0", "AFTER", "the span '0'"), ("0,2", "X", "unknown")],
)
def test_anafora_faults_name_their_line(tmp_path, span, label, cause):
    save(tmp_path / "n.txt", "It rains")
    with pytest.raises(InputError, match=rf"completed\.xml:2: {cause}"):
        read(tmp_path / "n.Temporal.gold.completed.xml", anafora([(span, "EVENT", label)]))


def gigaword(paragraphs):
    body = "".join(f"<P>\n{escape(paragraph)}\n</P>\n" for paragraph in paragraphs)
    return (
        '<DOC id="APW_ENG_19980213.0001" type="story" >\n<HEADLINE>\nR&D &AMP; more\n</HEADLINE>\n'
        f"<DATELINE>\nROME, Feb. 13 (AP)\n</DATELINE>\n<TEXT>\n{body}</TEXT>\n</DOC>\n"
    )


@given(st.lists(st.lists(texts(), max_size=3), min_size=1, max_size=3))
def test_gigaword(tmp_path, stories):
    documents = read(tmp_path / "apw_eng_199802", "".join(map(gigaword, stories)))
    assert [d.text for d in documents] == ["\n\n".join(["R&D & more", *s]) for s in stories]
    assert {(d.id, d.year) for d in documents} == {("APW_ENG_19980213.0001", 1998)}


def test_gigaword_stories_that_share_a_line(tmp_path):
    story = "<DOC><DOCNO>A1999010{0}</DOCNO><TEXT>Story {0}</TEXT></DOC>"
    documents = read(tmp_path / "a.xml", story.format(1) + story.format(2))
    assert [(d.text, d.year) for d in documents] == [("Story 1", 1999), ("Story 2", 1999)]


def test_a_truncated_gigaword_story(tmp_path):
    with pytest.raises(InputError, match=r"a\.sgml:11: <DOC> is never closed"):
        read(tmp_path / "a.sgml", gigaword([]) + gigaword(["a"])[:-9])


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


SAMPLES = {
    "a.tml": timeml('<TLINK relType="AFTER" eventInstanceID="ei9" relatedToTime="t0"/>'),
    "a.xml": cat("a", [["It"], ["fell"]], [("TIMEX3", "0.0"), ("EVENT_MENTION", "1.0")], ""),
    "n.T.gold.completed.xml": anafora([("0,2", "EVENT", "AFTER")]),
    "a.txt": tdg([["It", "fell"]], ["1_1_1\tEvent\t0_0_3\tbefore"]),
    "a.conllu": '# temporal_fast = {"format_version": 1, "events": [[0, 1]]}\n' + row(1, "a", 0),
    "a.sgml": gigaword(["It fell."]),
    "a.pkl": pickle.dumps(neuraldater(["It", "fell"]), 2),
    "a.csv": 'id,date,text\n1,3 May 2008,"a, b"\n2,1999,c\n',
    "a.json": '[{"text": "ab", "events": [[0, 1]], "date": "2001-02-03"}, {"text": "c"}]',
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=80)
@given(data=st.data())
def test_a_damaged_file_gives_sound_documents_or_one_line(tmp_path, name, data):
    save(tmp_path / "n", "It rains")
    content = SAMPLES[name] if name == "a.pkl" else SAMPLES[name].encode()
    start = data.draw(st.sampled_from(range(len(content))))
    patch = data.draw(st.binary(max_size=2) | st.sampled_from([b"9", b"-", b'"', b"\n", b"\r"]))
    try:
        documents = read(tmp_path / name, content[:start] + patch + content[start + 1 :])
    except InputError as error:
        assert name in str(error) and "\n" not in str(error)
    else:
        for document in documents:
            validate(document)
