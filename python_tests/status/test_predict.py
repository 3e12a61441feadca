"""The shipped model, as a caller meets it."""

from dataclasses import replace
from itertools import islice, repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml.html import fromstring

from temporal_fast import Document, EventStatus, InputError
from temporal_fast._models.precision import Precision
from temporal_fast.status._classifiers import joint_batches
from temporal_fast.text import STATUSES, Link

from ..models.torch_settings import TORCH_SETTINGS

TEXT = (
    "🌉 The council approved the bridge last year. Engineers are testing the cables now. "
    "The mayor will open it next spring."
)


def span(word):
    return TEXT.index(word), TEXT.index(word) + len(word)


def probabilities(predictions):
    return np.array([list(event.probabilities.values()) for event in predictions])


def test_a_notebook_gets_a_table_in_which_text_stays_text(shipped):
    events = shipped.predict("It <b>fell & rose.", events=[(3, 12), (13, 17)])
    rows = [
        [cell.text_content() for cell in row] for row in fromstring(events._repr_html_()).iter("tr")
    ]
    assert rows[0] == ["start", "end", "text", "status", *STATUSES] and len(rows) == 3
    assert rows[1][:4] == ["3", "12", "<b>fell &", events[0].status]
    assert sum(int(share.rstrip("%")) for share in rows[2][4:]) == pytest.approx(100, abs=2)
    assert "rose" in events[1]._repr_html_()
    assert "No events" in shipped.predict("")._repr_html_()


def test_raw_text_gives_events_with_offsets_and_probabilities(shipped):
    events = shipped.predict(TEXT)
    found = {event.text: event.status for event in events}
    assert [found[word] for word in ("approved", "testing", "open")] == list(STATUSES)
    for event in events:
        assert TEXT[event.start : event.end] == event.text
        assert max(event.probabilities, key=event.probabilities.get) == event.status
        assert sum(event.probabilities.values()) == pytest.approx(1)


def test_given_spans_keep_their_order_which_changes_no_result(shipped):
    spans = [span("approved"), span("are testing"), span("will open")]
    events = shipped.predict(TEXT, spans)
    assert [(e.start, e.end, e.status) for e in events] == [
        (*own, status) for own, status in zip(spans, STATUSES, strict=True)
    ]
    backwards = shipped.predict(TEXT, np.array(spans[::-1]))
    np.testing.assert_allclose(probabilities(backwards)[::-1], probabilities(events), atol=1e-5)


@given(st.lists(st.tuples(st.integers(0, len(TEXT) - 1), st.integers(1, 30)), max_size=5))
def test_any_span_inside_the_text_gets_a_status(shipped, pairs):
    spans = [(start, min(start + length, len(TEXT))) for start, length in pairs]
    events = shipped.predict(TEXT, spans)
    assert [(event.start, event.end) for event in events] == spans
    assert np.isfinite(probabilities(events)).all()


@pytest.mark.parametrize("text", ["", "  \n", "Blue and green."])
def test_a_text_without_events_gives_an_empty_list(shipped, text):
    assert shipped.predict(text) == []


def test_a_result_does_not_depend_on_the_other_texts(shipped):
    other = "Prices fell in March. They will rise again."
    results = shipped.predict(iter([other, "", TEXT]), [[(7, 11)], None, None])
    assert [len(events) for events in results[:2]] == [1, 0]
    alone = probabilities(shipped.predict(TEXT))
    np.testing.assert_allclose(probabilities(results[2]), alone, atol=1e-4)


def test_labels_links_and_dates_are_never_input(shipped, annotator):
    document = annotator(TEXT)
    misleading = replace(
        document,
        events=[event._replace(status="AFTER") for event in document.events],
        links=[Link(node, 0, "AFTER") for node in range(1, len(document.events) + 1)],
        year=1850,
    )
    assert shipped.predict(misleading) == shipped.predict(document)


def test_a_frame_or_a_column_with_a_gap_gives_a_result_a_row(shipped):
    frame = pytest.importorskip("pandas").DataFrame({"text": [None, TEXT]})
    assert shipped.predict(frame) == shipped.predict(frame["text"]) == shipped.predict(["", TEXT])
    with pytest.raises(InputError, match="not NoneType"):
        shipped.predict(None)


def test_the_stream_is_lazy(shipped):
    results = list(islice(shipped.predict_stream(repeat(TEXT)), 2))
    assert [document.text for document, _ in results] == [TEXT, TEXT]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([(0, 1), (5, 999)], r"notes.txt: events\[1\] = \(5, 999\) is outside the text"),
        ([(-1, 3)], r"notes.txt: events\[0\] .* outside the text"),
        ([(4, 4)], "does not end after it starts"),
        ((4, 9), r"notes.txt: events must be \(start, end\) pairs"),
        ([(4.5, 9)], "integers"),
    ],
)
def test_bad_spans_are_named(shipped, events, message):
    with pytest.raises(InputError, match=message):
        shipped.predict(Document(TEXT, id="notes.txt"), events)


def test_each_text_needs_its_own_list_of_spans(shipped):
    with pytest.raises(InputError, match="1 lists of events for 2 texts"):
        shipped.predict([TEXT, TEXT], [[(0, 1)]])


def test_a_long_document_is_read_in_pieces_with_the_same_result(shipped, monkeypatch):
    text = "\n\n".join([TEXT] * 5)
    whole = probabilities(shipped.predict(text))
    monkeypatch.setattr(shipped.annotator, "batch_tokens", 20)
    monkeypatch.setattr(type(shipped.classifier), "events_per_batch", 4)
    monkeypatch.setattr(joint_batches, "_EVENTS_AT_ONCE", 3)
    np.testing.assert_allclose(probabilities(shipped.predict(text)), whole, atol=1e-4)


def test_the_stream_fills_the_layers_asked_for(shipped, annotator):
    ((document, events),) = shipped.predict_stream([TEXT])
    assert document == annotator(TEXT) and events == shipped.predict(TEXT)
    ((bare, _),) = shipped.predict_stream([TEXT], layers=[])
    assert bare == replace(document, times=None, links=None)


@pytest.mark.parametrize("name", TORCH_SETTINGS)
def test_the_callers_torch_settings_change_nothing(shipped, annotator, name):
    with TORCH_SETTINGS[name]():
        loaded = EventStatus.from_pretrained(annotator=annotator, device="cpu")
        inside = loaded.predict(TEXT)
    assert inside == loaded.predict(TEXT) == shipped.predict(TEXT)


def test_half_precision_as_on_a_gpu_moves_a_probability_little(shipped, monkeypatch):
    expected = probabilities(shipped.predict(TEXT))
    monkeypatch.setattr(Precision, "on", lambda self, device: "float16")
    assert 0 < abs(probabilities(shipped.predict(TEXT)) - expected).max() < 0.005


@pytest.mark.parametrize(
    ("name", "corpus", "events", "macro_f1"),
    [
        ("status", "TimeBank", 1166, 0.786),
        ("status", "AQUAINT", 1502, 0.578),
        ("status-2", "TimeBank", 1166, 0.818),
        ("status-2", "AQUAINT", 1502, 0.580),
    ],
)
def test_a_shipped_model_scores_as_its_card_says(data_folder, name, corpus, events, macro_f1):
    model = EventStatus.from_pretrained(name, device="cpu")
    scores = model.evaluate(data_folder / "timeml/tbaq.tar.xz" / corpus)["overall"]
    assert scores["micro"]["support"] == events
    assert scores["macro"]["f1"] == pytest.approx(macro_f1, abs=0.005)
