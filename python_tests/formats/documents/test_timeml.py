import io
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from temporal_fast import InputError
from temporal_fast.formats import write_timeml
from temporal_fast.text import Document, Event, Link, Time

from ..helpers import annotated_documents, losses, mentions, read, save, words

DCT = '<TIMEX3 tid="t0" value="1998-02-13T9:44" functionInDocument="CREATION_TIME">2/13/98</TIMEX3>'
STORY = 'Rain <EVENT eid="e1">fell</EVENT> <TIMEX3 tid="t1" value="1998-02-12">Thursday</TIMEX3>.'
WIRE = "\n NYT19980213.0001 \n 02/13/1998 \n\n"
TRAILER = "\n\nNYT-02-13-98 1653EST &amp;QL;\n"


def timeml(links="", story=STORY):
    return (
        f"<TimeML><DOCID>s1</DOCID><DCT>ROME, {DCT}</DCT><EXTRAINFO>1998 wire</EXTRAINFO>"
        f'<TEXT>{story}</TEXT><MAKEINSTANCE eventID="e1" eiid="ei9"/>\n{links}</TimeML>'
    )


def written(document):
    stream = io.StringIO(newline="")
    write_timeml(document, stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("label", "inverse", "status"),
    [
        ("BEFORE", "AFTER", "BEFORE"),
        ("IBEFORE", "IAFTER", "BEFORE"),
        ("ENDED_BY", "ENDS", "BEFORE"),
        ("DURING", "DURING_INV", "OVERLAP"),
        ("INCLUDES", "IS_INCLUDED", "OVERLAP"),
        ("IS_INCLUDED", "INCLUDES", "OVERLAP"),
        ("SIMULTANEOUS", "SIMULTANEOUS", "OVERLAP"),
        ("AFTER", "BEFORE", "AFTER"),
        ("IAFTER", "IBEFORE", "AFTER"),
        ("ENDS", "ENDED_BY", None),
        ("BEGUN_BY", "BEGINS", None),
    ],
)
def test_table_2_in_both_directions(tmp_path, label, inverse, status):
    for link in (
        f'<TLINK relType="{label}" eventInstanceID="ei9" relatedToTime="t0"/>',
        f'<TLINK relType="{inverse}" timeID="t0" relatedToEventInstance="ei9"/>',
    ):
        assert read(tmp_path / "a.tml", timeml(link))[0].events == [Event(5, 9, status)]


def test_repeated_dangling_and_vague_links(tmp_path):
    link = '<TLINK relType="{}" eventInstanceID="ei9" relatedToTime="{}"/>'.format
    links = 2 * link("IS_INCLUDED", "t1") + link("AFTER", "t77") + link("VAGUE", "t0")
    (document,), message = losses(tmp_path / "a.tml", timeml(links + link("BEGINS", "t1")))
    assert message == (
        f"{tmp_path}/a.tml: left out repeated links: 1 ('IS_INCLUDED' at line 2);"
        " links to a missing id: 1 ('t77' at line 2);"
        " links with a label that the models lack: 1 ('BEGINS' at line 2)"
    )
    assert document.links == [Link(1, 2, "IS_INCLUDED")]
    assert document.metadata == {"vague_links": [[1, 0]]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tml", timeml()),
        ("s1.tml", f"<TempEval>{WIRE}{DCT}\n<s>{STORY}</s></TempEval>"),
        ("s1.tml", f"<TimeML>{WIRE}A headline\n\n\t{STORY}{TRAILER}</TimeML>"),
        (
            "s1_orig.tml.xml",
            f"<TimeML><DOCID>980213-7</DOCID><DD>{DCT.replace('CREATION', 'PUBLICATION')}</DD>"
            f"<TEXT><s><NG>{STORY}</NG></s></TEXT></TimeML>",
        ),
    ],
    ids=["tempeval-3", "tempeval-2007", "aquaint-1.0", "timebank-1.1"],
)
def test_every_edition_gives_the_story_without_its_metadata(tmp_path, name, content):
    (document,) = read(tmp_path / name, content)
    assert document.text.strip() == "Rain fell Thursday."
    assert (document.id, document.group, document.year) == ("s1", "s1", 1998)
    assert (mentions(document), mentions(document, "times")) == (["fell"], ["Thursday"])


def test_a_headline_with_events_is_kept_alone_of_the_header(tmp_path):
    header = '1998 wire\nRiver <EVENT eid="e2">rises</EVENT>\nBy staff'
    (document,) = read(tmp_path / "a.tml", timeml().replace("1998 wire", header))
    assert document.text == "River rises\nRain fell Thursday."
    assert mentions(document) == ["rises", "fell"]


@given(st.lists(st.tuples(words, st.sampled_from(["", "EVENT", "TIMEX3", "SIGNAL"])), max_size=9))
def test_offsets_survive_markup(tmp_path, pieces):
    story = " ".join(
        f"<{tag}><N>{escape(w)}</N></{tag}>" if tag else escape(w) for w, tag in pieces
    )
    (document,) = read(tmp_path / "a.tml", timeml(story=f"A {story}"))
    assert document.text == "A " + " ".join(word for word, _ in pieces)
    assert mentions(document) == [word for word, tag in pieces if tag == "EVENT"]
    assert mentions(document, "times") == [word for word, tag in pieces if tag == "TIMEX3"]


def test_a_link_table_replaces_the_links_and_picks_the_stories(tmp_path):
    save(
        tmp_path / "texts/a.tml", timeml('<TLINK relType="AFTER" eventID="e1" relatedToTime="t1"/>')
    )
    save(tmp_path / "texts/b.tml", timeml().replace("s1", "s2"))
    table = save(tmp_path / "dense/links.txt", "s1\tt0\te1\ta\ns1\te1\tt1\tv\n")
    save(tmp_path / "dense/split.tsv", "s1\tdev\n")
    (document,) = read(tmp_path / "texts", links=table, split="valid")
    assert (document.links, document.events[0].status) == ([Link(0, 1, "AFTER")], "BEFORE")
    assert document.metadata["vague_links"] == [[1, 2]]
    with pytest.raises(InputError, match="no document belongs to the split 'test'"):
        read(tmp_path / "texts", links=table, split="test")
    with pytest.raises(InputError, match="`links=`"):
        read(table)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            timeml('<TLINK relType="SOON" eventID="e1" relatedToTime="t0"/>'),
            "2: unknown link label",
        ),
        (timeml("<TLINK>"), "2: is not well-formed"),
        ('<!DOCTYPE a [\n<!ENTITY b "c">]><TimeML>&b;</TimeML>', "2: .*declares entities"),
        (timeml(story="<a>" * 300 + "</a>" * 300), "1: .*deeper than the limit of 256"),
        ("<rss/>", "1: XML with the root <rss>"),
    ],
    ids=range(5),
)
def test_faults_name_their_line(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"a\.tml:{cause}"):
        read(tmp_path / "a.tml", content)


@given(annotated_documents())
def test_round_trip(tmp_path, document):
    (copy,) = read(tmp_path / "a.tml", written(document))
    for name in ("text", "id", "times", "links"):
        assert getattr(copy, name) == getattr(document, name)
    assert copy.year == (document.year or (document.stated and int(document.stated.value[:4])))
    assert [event[:2] for event in copy.events] == [event[:2] for event in document.events]


def test_statuses_nested_spans_and_control_codes_are_written(tmp_path):
    document = Document(
        "\x1b</TEXT> war years", events=[Event(9, 12, "OVERLAP")], times=[Time(9, 18)]
    )
    (copy,) = read(tmp_path / "a.tml", written(document))
    assert (copy.text, copy.events, copy.times) == (
        " </TEXT> war years",
        document.events,
        document.times,
    )
    crossing = Document("abcdef", events=[Event(0, 3)], times=[Time(2, 5)])
    (copy,) = read(tmp_path / "a.tml", written(crossing))
    assert (copy.events, copy.times) == (crossing.events, crossing.times)


@pytest.mark.parametrize("ends", ['from="ei9" to="t0"', 'fromID="e1" toID="t0"'])
def test_other_names_for_the_ends_of_a_link(tmp_path, ends):
    (document,) = read(tmp_path / "a.tml", timeml(f'<TLINK relType="AFTER" {ends}/>'))
    assert (document.links, document.events[0].status) == ([Link(1, 0, "AFTER")], "AFTER")


def test_a_layer_that_the_file_lacks_is_left_for_the_annotator(tmp_path):
    (timed,) = read(tmp_path / "a.tml", '<TimeML>It fell <TIMEX3 tid="t1">today</TIMEX3>.</TimeML>')
    assert (timed.events, mentions(timed, "times"), timed.links) == (None, ["today"], None)
    (bare,) = read(tmp_path / "a.tml", timeml(story="It fell."))
    assert (bare.events, bare.times, bare.links) == (None, None, None)
    (copy,) = read(tmp_path / "a.tml", written(Document("Yes.", events=[])))
    assert (copy.events, copy.times, copy.links) == ([], None, None)


def test_the_creation_time_is_a_label_to_the_day(tmp_path):
    (document,) = read(tmp_path / "a.tml", timeml())
    (copy,) = read(tmp_path / "a.tml", written(document))
    assert (document.date, document.stated, copy.date) == ("1998-02-13", None, "1998-02-13")


@pytest.mark.parametrize(
    "header",
    [
        f"\n WSJ980213-0042\n = 980213\n Acme Corp.\n {DCT}\n WALL STREET JOURNAL (J)\n\n",
        f"AP980213-0007\nFloods reach the old town\nFiled {DCT}\n",
        "SJMN980213-0007\n\n",
    ],
)
def test_a_header_that_nothing_marks_is_not_text(tmp_path, header):
    (document,) = read(tmp_path / "a.tml", f"<TimeML>{header}Oh.\n{STORY}</TimeML>")
    assert document.text.strip() == "Oh.\nRain fell Thursday."


def test_the_prose_above_a_closing_date_is_not_a_header(tmp_path):
    letter = f"Dear Sir,\nThe wall of the harbour is down again.\n{DCT}\n"
    (document,) = read(tmp_path / "a.tml", f"<TimeML>{letter}</TimeML>")
    assert document.text.strip() == "Dear Sir,\nThe wall of the harbour is down again."


def test_an_id_that_is_used_twice_is_reported(tmp_path):
    _, message = losses(tmp_path / "a.tml", timeml(story=f"{STORY} {STORY}"))
    assert "whose id is used again: 2 (first 'e1' at line 1)" in message


def assert_valid(document):
    schema = etree.XMLSchema(file=Path(__file__).with_name("timeml.xsd"))
    schema.assertValid(etree.fromstring(written(document).encode()))


@given(annotated_documents())
def test_what_is_written_is_valid(document):
    assert_valid(document)


@pytest.mark.parametrize("year", [None, 2013])
def test_nested_and_unresolved_times_are_valid_and_read_back(tmp_path, year):
    text = "At 9 a.m. in the war years, for weeks, every day \u202e last summer."
    spans = [(3, 9), (13, 26), (32, 37), (39, 48), (51, 62)]
    times = [Time(*span) for span in spans]
    document = Document(text, events=[Event(17, 20, "BEFORE")], times=times, year=year)
    assert_valid(document)
    assert "\u202e" not in written(document)
    (copy,) = read(tmp_path / "a.tml", written(document))
    assert (copy.text, copy.events, [t[:2] for t in copy.times]) == (text, document.events, spans)
    assert copy.times[1].value is None
    assert_valid(Document("soon", times=[Time(0, 4, "before <long>")]))
