"""A teacher's answers on unlabelled text, as examples for a student."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...text import Document, normalized_words, token_ranges
from ...text._ragged import span_array
from ...training import to_device
from .._annotator import Annotator
from .._decoding.links import find_candidates
from .._forward_pass import Predictor
from .._network.features import spaced_words
from .._network.network import STYLES
from .._network.segments import covered, segment_text
from .._scheduled_nouns import is_scheduled_noun
from .examples import Example, Taught, blank_labels


def taught_examples(teacher: Annotator, texts: Iterable[str]) -> Iterator[Example]:
    """Model-labelled events, times, links with the creation time, and relations."""
    for document, encoding in teacher.stream_encoded(texts):
        if document.spans:
            yield _example(teacher._predictor, document, encoding.states)


def _example(teacher: Predictor, document: Document, states: Tensor) -> Example:
    text = segment_text(replace(document, sentence_starts=None, heads=None))
    count, spans = len(text), span_array(document.spans)
    sentences = np.union1d(document.sentence_starts or [0], text.starts)
    times = token_ranges(spans, document.times)
    scheduled = is_scheduled_noun(normalized_words(document), document.tags or [])
    scheduled &= ~covered(times, count)
    tokens = np.flatnonzero(scheduled | covered(token_ranges(spans, document.events), count))
    events = np.column_stack([tokens, tokens + 1])
    candidates, _ = find_candidates([events], [times], np.array([0, count]), sentences)

    device = teacher.network.device
    with teacher.predicting() as network:
        states, placed = states.to(device), to_device(candidates, device)
        event_logits, time_logits = network.score_mentions(states)
        answers = [F.pad(event_logits[..., None], (1, 0)), time_logits]
        answers += [network.score_links(states, placed)[0], network.score_relations(states, placed)]
        taught = Taught(*(logits.float().softmax(-1).half().cpu() for logits in answers))
    taught.events[scheduled] = torch.tensor([0, 1], dtype=torch.float16)
    untrained = [style for style in STYLES if style not in teacher.styles]
    taught.events[:, untrained] = taught.times[:, untrained] = 0
    taught.relations[:, 1:][~candidates.valid] = 0
    labels = blank_labels(count, text.starts, None)
    return Example(spaced_words(text), text.starts, sentences, labels, events, times, taught=taught)
