"""The joint model and the cues that it reads."""

from dataclasses import replace

import numpy as np
import pytest

from temporal_fast.status._classifiers.syntax import MAX_PATH, Syntax
from temporal_fast.status._classifiers.syntax_cues import CUE_KINDS, event_cues
from temporal_fast.status._config import JOINT_PARTS
from temporal_fast.status._event_document import EventDocument
from temporal_fast.text import Event

from .corpus import by_neighbours, by_tense, parsed, small


def cues_of(*documents):
    """The sorted cues of each event."""
    syntax = Syntax([EventDocument.of(document) for document in documents])
    events, codes, names = event_cues(syntax, np.arange(len(syntax.anchors)), CUE_KINDS)
    return [sorted(names[code] for code in codes[events == e]) for e in range(len(syntax.anchors))]


def accuracy(model, documents):
    return model.evaluate(documents)["overall"]["micro"]["f1"]


@pytest.mark.parametrize(
    ("sentence", "form"),
    [
        ("it/PRP/2 fell/VBD/0/?", ("past", "")),
        ("it/PRP/4 has/VBZ/4 not/RB/4 fallen/VBN/0/?", ("present", "perfect")),
        ("it/PRP/4 had/VBD/4 been/VBN/4 sold/VBN/0/?", ("past", "perfect+passive")),
        ("it/PRP/4 'll/MD/4 be/VB/4 rising/VBG/0/?", ("will", "progressive")),
        ("will/MD/3 it/PRP/3 rise/VB/0/?", ("will", "")),
        ("plans/VBZ/0 to/TO/3 sell/VB/1/?", ("to", "")),
        ("is/VBZ/3 a/DT/3 crisis/NN/0/?", ("present", "copula")),
        ("the/DT/2 sale/NN/0/?", ("nn", "")),
    ],
)
def test_tense_and_aspect_come_from_words_and_tags(sentence, form):
    assert "form=" + "/".join(form) in cues_of(parsed([sentence]))[0]


def test_the_path_runs_from_a_span_s_head_to_the_root():
    document = parsed(["they/PRP/2 will/MD/3 plan/VB/0 the/DT/6 big/JJ/6 sale/NN/3"])
    document = replace(document, events=[Event(15, 27)])
    assert Syntax([EventDocument.of(document)]).paths.tolist() == [[5, 2] + [-1] * (MAX_PATH - 2)]
    assert "clause tense,nonfinite=will" in cues_of(document)[0]


def test_a_cycle_of_heads_ends():
    syntax = Syntax([EventDocument.of(parsed(["a/NN/2/? b/NN/1"]))])
    assert syntax.paths.tolist() == [[0, 1] * (MAX_PATH // 2)]


def test_no_cue_reaches_into_a_neighbouring_document():
    documents = [parsed(["go/VB/0/? they/PRP/1 will/MD/1"]), parsed(["open/VB/0/?"])] * 2
    assert cues_of(*documents) == [cues_of(document)[0] for document in documents]


def test_only_the_document_layer_learns_from_the_other_events(train):
    # The encoder reads across sentences too, so both go without it.
    whole = train(by_neighbours(80), small("joint", without=["encoder"]))
    alone = train(by_neighbours(80), small("joint", without=["encoder", "document"]))
    assert accuracy(whole, by_neighbours(20, 1)) > 0.95
    assert accuracy(alone, by_neighbours(20, 1)) < 0.6


def test_another_corpus_keeps_its_conventions_to_itself(train):
    def relabelled(document):
        events = [e._replace(status=e.status.replace("BEFORE", "OVERLAP")) for e in document.events]
        return replace(document, events=events)

    config, test = small("joint", without=["encoder"]), by_tense(5, 2)
    own = train(by_tense(8), config, extra=[[relabelled(d) for d in by_tense(40, 1)]])
    assert accuracy(own, test) == 1


@pytest.mark.parametrize("part", JOINT_PARTS)
def test_each_part_can_be_left_out(train, part):
    whole, ablated = (train(by_tense(4), small("joint", epochs=1, without=w)) for w in ((), [part]))
    sizes = [sum(p.numel() for p in model.parameters()) for model in (whole, ablated)]
    assert sizes[1] < sizes[0]
    assert len(ablated.predict("They left.", [(5, 9)])) == 1
