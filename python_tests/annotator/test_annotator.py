import copy
import itertools
import textwrap
from dataclasses import replace

import pandas
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import Annotator, Document, InputError
from temporal_fast._models.precision import Precision
from temporal_fast.annotator import LAYERS, PENN_TAGS
from temporal_fast.annotator._network import segments
from temporal_fast.text import (
    DCT,
    LINK_LABELS,
    STATUSES,
    Event,
    Link,
    Time,
    normalized_words,
    token_ranges,
)

from ..models.torch_settings import TORCH_SETTINGS
from .checks import STORY, assert_well_formed, marked, without_offsets


def test_a_plain_sentence(annotator):
    document = annotator(text="The council closed the bridge on Monday.")
    assert document.tags == ["DT", "NN", "VBD", "DT", "NN", "IN", "NNP", "."]
    assert document.heads == [1, 2, -1, 4, 2, 6, 2, 2]
    assert marked(document, document.events) == ["closed"]
    assert marked(document, document.times) == ["Monday"]
    assert document.links == [Link(1, DCT, "BEFORE"), Link(1, 2, "IS_INCLUDED")]
    assert (document.parser, document.annotator) == ("builtin", annotator.fingerprint)


def test_a_story(annotator):
    document = annotator(STORY)
    assert_well_formed(document)
    assert [document.tokens[start] for start in document.sentence_starts] == [
        "The",
        "Its",
        '"',
        "The",
    ]
    assert set(document.tags) <= set(PENN_TAGS)
    events = marked(document, document.events)
    assert {"met", "approved", "said", "failed", "told", "enter"} <= set(events)
    assert marked(document, document.times) == ["Tuesday", "1974", "last year", "March 2031"]
    assert Link(1 + events.index("enter"), DCT, "AFTER") in document.links
    assert any(0 < link.target <= len(events) for link in document.links)
    linked = {node for link in document.links for node in link[:2]}
    assert linked == set(range(1 + len(events) + len(document.times)))


@given(st.text() | st.lists(st.sampled_from([*STORY.split(), "\n\n", "😀"])).map(" ".join))
def test_any_text_is_well_formed(annotator, text):
    document = annotator(text)
    assert document.text == text
    assert_well_formed(document)


def test_a_text_as_people_save_it(annotator):
    wrapped = "\r\n\r\n".join(textwrap.fill(part, 30) for part in STORY.split("\n\n"))
    saved = "\ufeff" + wrapped.replace('"W', "“W").replace('"', "”").replace("'", "’")
    document = annotator(saved.replace(" ", "\u00a0"))
    assert without_offsets(document) == without_offsets(annotator(STORY))


def test_a_blank_line_ends_a_sentence(annotator):
    assert annotator("They opened the\n\nbridge").sentence_starts == [0, 3]
    assert annotator("They opened the\nbridge").sentence_starts == [0]


def test_neighbours_and_batch_size_change_nothing(annotator, monkeypatch):
    texts = [STORY, "", "It rained in 1999.", "and then " * 2500, " ", STORY[::-1], "Go."]
    together = annotator(texts)
    assert together == [annotator(text) for text in texts]
    assert max(b - a for a, b in itertools.pairwise([*together[3].sentence_starts, 5000])) <= 1000
    for document in together:
        assert_well_formed(document)
    monkeypatch.setattr(annotator, "batch_tokens", 20)
    assert annotator(iter(texts)) == together


def test_a_supplied_sentence_over_the_limit_is_one_tree(annotator):
    spans = [(3 * index, 3 * index + 2) for index in range(2500)]
    document = annotator(Document("we go " * 1250, spans, sentence_starts=[0]))
    assert document.sentence_starts == [0]
    assert_well_formed(document)


def test_streaming_reads_only_a_batch_ahead(annotator):
    assert next(annotator.stream(itertools.repeat(STORY))) == annotator(STORY)


def test_supplied_layers_are_kept_and_the_input_is_untouched(annotator):
    text = "New York fell silent. Rain came in 1980"
    spans = [(0, 8), (9, 13), (14, 21), (22, 26), (27, 31), (32, 34), (35, 39)]
    supplied = {
        "tags": list("abcdefg"),
        "heads": [-1, 0, 0, 0, -1, 4, 5],
        "sentence_starts": [0, 2],
        "events": [Event(27, 31, "AFTER"), Event(10, 20)],
        "times": [Time(22, 26, "X")],
    }
    for name, layer in supplied.items():
        document = Document(text, spans, **{name: layer}, id="a", year=3, metadata={"k": 1})
        before = copy.deepcopy(document)
        result = annotator(document)
        assert document == before and result.is_annotated
        assert (result.spans, getattr(result, name)) == (spans, layer)
        assert (result.id, result.year, result.metadata) == ("a", 3, {"k": 1})
    assert annotator(Document(text, spans, heads=supplied["heads"])).sentence_starts == [0, 4]
    complete = Document(text, spans, **supplied, links=[Link(0, 2, "INCLUDES")])
    assert annotator(complete) == complete


def test_the_date_is_never_read(annotator):
    dated = annotator(Document(STORY, id="1850", year=1850, metadata={"dct": "1850-01-01"}))
    assert replace(dated, id=None, year=None, metadata={}) == annotator(STORY)


def test_encodings_follow_the_callers_order_of_events(annotator):
    text = "She resigned last week and will leave tomorrow."
    document = annotator(Document(text, events=[Event(32, 37), Event(4, 12)]))
    empty, encoding = annotator.encode([annotator(""), document])
    assert empty.states.shape == (0, annotator.state_size) and empty.dct_scores.shape == (0, 3)
    assert encoding.states.shape == (9, annotator.state_size) and not encoding.states.requires_grad
    assert [STATUSES[best] for best in encoding.dct_scores.argmax(1)] == ["AFTER", "BEFORE"]
    torch.testing.assert_close(encoding.dct_scores.exp().sum(1), torch.ones(2))
    ((again, same_pass),) = annotator.stream_encoded([Document(text, events=document.events)])
    assert again == document
    torch.testing.assert_close(same_pass.states, encoding.states)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (b"bytes", "found the bytes"),
        (None, "not NoneType"),
        (["fine", 3], "item 1: expected a text"),
        (Document("a", events=[Event(0, 2)], id="x"), r"x: events\[0\] .* outside the text"),
        (Document("  ", events=[Event(0, 1)], id="x"), "x: has events or times but no tokens"),
        (Document("a " * 1_000_001, id="big"), "big: more than 1,000,000 tokens"),
    ],
    ids=range(6),
)
def test_bad_input(annotator, texts, message):
    with pytest.raises(InputError, match=message):
        annotator(texts)


def test_data_frames_and_missing_cells_keep_their_rows(annotator):
    frame = pandas.DataFrame({"text": ["It rained.", None, "It snowed."], "shelf": [1, 2, 3]})
    for texts in (frame, frame["text"], frame.to_dict("list")):
        assert [document.text for document in annotator(texts)] == ["It rained.", "", "It snowed."]


def test_an_unknown_parser():
    with pytest.raises(InputError, match="choose builtin or stanza"):
        Annotator.from_pretrained(parser="corenlp")


def test_only_the_layers_asked_for_are_filled(annotator):
    whole = annotator(STORY)
    for layers in ([], ["tags"], ["heads"], ["events"], ["times"], ["links"]):
        (document,) = annotator.stream([STORY], layers=layers)
        filled = ["links", "events", "times"] if layers == ["links"] else layers
        assert document == replace(whole, **{name: None for name in LAYERS if name not in filled})
    with pytest.raises(InputError, match="unknown layer 'lemmas'; choose among tags, heads"):
        next(annotator.stream([STORY], layers=["lemmas"]))


def test_arrays_hold_what_the_document_does(annotator):
    document = annotator(STORY)
    for arrays in annotator.stream_arrays([STORY, document]):
        assert arrays.to_document() == document and arrays.states_of is None
        assert arrays.words == normalized_words(document) and arrays.tags == document.tags
        assert arrays.heads.tolist() == document.heads
        assert arrays.sentence_starts.tolist() == document.sentence_starts
        assert arrays.events.tolist() == [[event.start, event.end] for event in document.events]
        links = [(source, target, LINK_LABELS[label]) for source, target, label in arrays.links]
        assert links == document.links


@pytest.mark.parametrize("supplied", [False, True])
def test_a_long_document_keeps_only_the_states_above_its_events(annotator, monkeypatch, supplied):
    document = Document("\n\n".join([STORY] * 4))
    if supplied:  # One sentence, whose arcs all lead back to earlier pieces.
        spans = annotator(document).spans
        heads = [-1, *(token // 3 for token in range(1, len(spans)))]
        document = replace(document, spans=spans, heads=heads)
        monkeypatch.setattr(segments, "MAX_SEGMENT", 30)
    ((whole, encoding),) = annotator.stream_encoded([document])
    monkeypatch.setattr(annotator, "batch_tokens", 20)
    (arrays,) = annotator.stream_arrays([document], states=True)
    assert arrays.to_document() == whole
    tokens = token_ranges(whole.spans, whole.events)[:, 0]
    while len(tokens):
        torch.testing.assert_close(
            arrays.states_of(tokens), encoding.states[tokens], atol=1e-4, rtol=0
        )
        tokens = arrays.heads[tokens][arrays.heads[tokens] >= 0]
    with pytest.raises(LookupError, match="was not kept"):
        arrays.states_of(range(len(whole.spans)))


def test_a_spacy_document_keeps_what_it_has(annotator):
    import spacy
    from spacy.tokens import Doc

    blank = spacy.blank("en")
    text = "The council  closed the bridge.\n\nIt opens on Monday."
    assert annotator(blank(text)) == annotator(text)
    assert annotator([blank(""), blank(" ")]) == annotator(["", " "])
    parsed = Doc(
        blank.vocab,
        ["It", " ", "fell", "\n", "Go"],
        [True, False, False, False, False],
        tags=["PRP", "_SP", "VBD", "_SP", "VB"],
        heads=[1, 2, 2, 2, 4],
        deps=["nsubj", "dep", "ROOT", "dep", "ROOT"],
    )
    document = annotator(parsed)
    assert (document.tokens, document.tags) == (["It", "fell", "Go"], ["PRP", "VBD", "VB"])
    assert (document.heads, document.sentence_starts) == ([1, -1, -1], [0, 2])
    assert document.parser == "spacy" and "fell" in marked(document, document.events)


@pytest.mark.parametrize("name", TORCH_SETTINGS)
def test_the_callers_torch_settings_change_nothing(annotator, name):
    ((expected, encoding),) = annotator.stream_encoded([STORY])
    with TORCH_SETTINGS[name]():
        loaded = Annotator.from_pretrained(device="cpu")
        ((document, inside),) = loaded.stream_encoded([STORY])
    assert document == expected == loaded(STORY)
    assert all(map(torch.equal, inside, encoding))


def test_half_precision_as_on_a_gpu_gives_the_same_layers(annotator, monkeypatch):
    ((expected, encoding),) = annotator.stream_encoded([STORY])
    monkeypatch.setattr(Precision, "on", lambda self, device: "float16")
    ((document, halved),) = annotator.stream_encoded([STORY])
    assert document == expected and halved.states.dtype == torch.float32
    assert 0 < (halved.states - encoding.states).abs().max() < 0.1


def test_the_verbs_of_the_other_models_work(annotator):
    text = "The council closed the bridge on Monday."
    assert annotator.predict(text) == annotator(text) == next(annotator.predict_stream([text]))
    assert annotator.evaluate([annotator.predict(text)])["events"]["f1"] == 1


def test_added_events_are_linked_as_if_they_had_been_given(annotator):
    text = "The ballot official has closed the bridge on Monday. Its mayor was angry."

    def further(annotation):
        assert annotation.links is None
        return [1, 3, 4, 12]

    (added,) = annotator.stream_arrays([text], scores=True, revise_events=further)
    events = added.to_document().events
    words = {text[event.start : event.end] for event in events}
    assert words >= {"ballot", "has", "closed", "was"}
    (given,) = annotator.stream_arrays([Document(text, events=events)], scores=True, states=True)
    assert added.links.tolist() == given.links.tolist()
    assert added.happened == pytest.approx(given.happened, abs=1e-5)
    assert added.states_of([1, 2, 12]).equal(given.states_of([1, 2, 12]))
