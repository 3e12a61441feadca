"""What `Timeline` takes and gives."""

import datetime
import io
import json
import pickle
from dataclasses import replace

import lxml.html
import pandas
import pytest
import spacy
from spacy.tokens import Doc

import temporal_fast.timeline.spacy  # noqa: F401  A checkout has no entry point.
from python_tests.dating.corpus import EXAMPLES
from temporal_fast import Document, InputError, Timeline
from temporal_fast.formats import read_documents
from temporal_fast.text import StatedDate
from temporal_fast.timeline import COLUMNS

from .checks import WEDNESDAY, check_story, event

TEXT = "The ferry sank 🌊 on Monday. Divers did not find it, and will return next week."
ARTICLE = (EXAMPLES / "article.txt").read_text("utf-8")


@pytest.fixture(scope="module")
def timeline(model):
    return model.predict(TEXT, written=WEDNESDAY)


@pytest.mark.parametrize("written", [WEDNESDAY, 1990, None])
def test_an_article_tells_one_story(written, model):
    timeline = model.predict(ARTICLE, written=written)
    assert len(timeline.events) > 10
    check_story(timeline)


@pytest.mark.parametrize("text", ["", " \n", "…", "Red apples"])
def test_a_text_without_events(text, model):
    timeline = model.predict(text)
    check_story(timeline)
    assert timeline.events == [] and list(timeline.to_frame()) == list(COLUMNS)
    assert "No events" in timeline.to_html()


@pytest.mark.parametrize(
    ("item", "written", "expected"),
    [
        (TEXT, datetime.datetime(2021, 9, 15, 8), (WEDNESDAY, "given")),
        (TEXT, "2021-09", ("2021-09", "given")),
        (Document(TEXT, year=1999), None, ("1999", "given")),
        (Document(TEXT, year=1999, date="1999-01-02"), 2005, ("2005", "given")),
        (f"OSLO, 4 May 2001 - {TEXT}", None, ("2001-05-04", "stated")),
        (f"OSLO, 4 May 2001 - {TEXT}", 2005, ("2005", "given")),
        (
            Document(TEXT, stated=StatedDate("2003-02-01", "mail", "")),
            None,
            ("2003-02-01", "stated"),
        ),
    ],
)
def test_a_known_date_needs_no_dater(item, written, expected, model):
    timeline = Timeline(model.status, "no such dater").predict(item, written=written)
    assert (timeline.written, timeline.written_source) == expected


def test_the_dater_sees_only_the_texts_that_have_no_date(model, monkeypatch):
    year, seen, predict = model.dater.predict(ARTICLE).year, [], model.dater.predict

    def watched(documents, **options):
        seen.extend(document.text for document in documents)
        return predict(documents, **options)

    monkeypatch.setattr(model.dater, "predict", watched)
    given, estimated = model.predict([TEXT, ARTICLE], written=pandas.Series([WEDNESDAY, None]))
    assert seen == [ARTICLE] and given.written == WEDNESDAY
    assert (estimated.written, estimated.written_source) == (str(year), "estimated")


@pytest.mark.parametrize("written", ["soon", "2021-02-30", 21, True, [2021]])
def test_a_bad_date_names_its_text(written, model):
    with pytest.raises(InputError, match=r"^text 2: the date of writing"):
        model.predict([TEXT, TEXT], written=[WEDNESDAY, written])
    with pytest.raises(InputError, match=r"^r7: the date of writing"):
        model.predict(Document(TEXT, id="r7"), written=written)


def test_dates_must_match_the_texts_in_number(model):
    with pytest.raises(InputError, match="written has fewer values than texts"):
        model.predict([TEXT, TEXT], written=[WEDNESDAY])


def test_given_events_keep_their_order(model, timeline):
    spans = [(one.start, one.end) for one in timeline.events]
    backwards = model.predict(TEXT, written=WEDNESDAY, events=spans[::-1])
    check_story(backwards)
    assert [(e.text, e.status, e.date) for e in backwards.events[::-1]] == [
        (e.text, e.status, e.date) for e in timeline.events
    ]
    assert model.predict(TEXT, written=WEDNESDAY, events=[]).events == []


def test_labels_are_neither_read_nor_changed(model, timeline):
    events = [one._replace(status="OVERLAP") for one in timeline.document.events]
    labelled = replace(timeline.document, events=events)
    assert model.predict(labelled).to_frame().equals(timeline.to_frame())
    assert labelled.events == events


def test_a_data_frame_brings_its_dates(model):
    frame = pandas.DataFrame({"id": ["a", "b"], "text": TEXT, "date": [WEDNESDAY, "2001-05-04"]})
    dates = [(t.document.id, event(t, "sank").date) for t in model.predict(frame)]
    assert dates == [("a", "2021-09-13"), ("b", "2001-04-30")]


def test_order_refuses_a_stranger(model, timeline):
    other = model.predict("It rained.", written=WEDNESDAY, events=[(3, 9)])
    with pytest.raises(InputError, match="not one of this timeline's events"):
        timeline.order(timeline.events[0], other.events[0])


def test_the_frame_saves_to_parquet(timeline, tmp_path):
    timeline.to_frame().to_parquet(tmp_path / "events.parquet")
    row = pandas.read_parquet(tmp_path / "events.parquet").set_index("event").loc["return"]
    assert list(row["sentence":"date"]) == [1, "AFTER", "certain", "next week", "2021-W38"]


def test_it_survives_json_and_pickle(timeline):
    assert json.loads(json.dumps(timeline.to_dict()))["events"][0]["date"] == "2021-09-13"
    check_story(pickle.loads(pickle.dumps(timeline)))


def test_timeml_reads_back(timeline, tmp_path):
    stream = io.StringIO()
    timeline.write_timeml(stream)
    (tmp_path / "story.tml").write_text(stream.getvalue(), "utf-8")
    (read,) = read_documents(tmp_path / "story.tml")
    assert (read.date, read.times) == (WEDNESDAY, timeline.document.times)
    assert read.events == timeline.document.events


def test_the_drawing_runs_from_past_to_future_and_escapes_the_text(model):
    text = "It will close next year, <script> says. It did not open in 2019."
    spans = [(text.index(word), text.index(word) + len(word)) for word in ("close", "open")]
    tree = lxml.html.fromstring(model.predict(text, WEDNESDAY, spans)._repr_html_())
    rows = tree.xpath("//li")
    assert [row.xpath("string(*[1]/text())") for row in rows] == ["2019", WEDNESDAY, "2022"]
    assert "tf-negated" in rows[0].classes and not tree.xpath("//script")


@pytest.mark.parametrize(("copies", "scrolls"), [(1, False), (3, True)])
def test_only_a_long_drawing_scrolls_and_it_says_so(copies, scrolls, model):
    tree = lxml.html.fromstring(model.predict(ARTICLE * copies, WEDNESDAY).to_html())
    assert ("tf-long" in tree.find("ol").classes) == scrolls
    assert ("Scroll" in tree.find("p").text) == scrolls


def test_a_text_without_events_keeps_the_numbers_of_joined_frames(model, timeline):
    joined = pandas.concat([model.predict("Blue.", WEDNESDAY).to_frame(), timeline.to_frame()])
    assert (joined.start.dtype.kind, joined.p_after.dtype.kind) == ("i", "f")


def test_two_spans_of_one_event_start_together(model):
    timeline = model.predict("The ferry sank.", WEDNESDAY, [(4, 14), (10, 14)])
    assert timeline.order(*timeline.events) == "SIMULTANEOUS"


def test_the_spacy_component_takes_a_year_and_refuses_what_is_no_date():
    nlp = spacy.blank("en")
    with pytest.raises(InputError, match="'soon' is not a date"):
        nlp.add_pipe("temporal_fast_timeline", config={"written": "soon"})
    nlp.add_pipe("temporal_fast_timeline", config={"written": 2001, "device": "cpu"})
    assert nlp(TEXT)._.timeline["written"] == "2001"


def test_the_spacy_component(model):
    nlp = spacy.blank("en")
    nlp.add_pipe("temporal_fast_timeline", config={"written": "2001-05-04", "device": "cpu"})
    doc = nlp.make_doc(TEXT)
    assert event(model.predict(doc, written=WEDNESDAY), "sank").date == "2021-09-13"
    doc._.written = WEDNESDAY
    doc = Doc(nlp.vocab).from_bytes(nlp(doc).to_bytes())
    assert [(span.text, span.label_, span.id_) for span in doc.spans["times"]] == [
        ("Monday", "DATE", "2021-09-13"),
        ("next week", "DATE", "2021-W38"),
    ]
    assert ("find", "BEFORE", "negated") in [(s.text, s.label_, s.id_) for s in doc.spans["events"]]
    assert nlp(TEXT)._.timeline["written"] == "2001-05-04"
