"""Small parsed corpora in which it is known what decides each status."""

import json
import random

from temporal_fast.status import StatusConfig
from temporal_fast.text import STATUSES, Document, Event

VERBS = ("open", "visit", "paint", "repair", "inspect", "clean")
NOUNS = ("bridge", "school", "harbour", "museum", "tower", "market", "station", "garden", "mill")
SMALL = {"word_size": 12, "tag_size": 4, "hidden_size": 8, "hops": 2, "window": 5, "width": 16}


def small(model, **settings):
    return StatusConfig(model, **{**SMALL, **settings})


def parsed(sentences, **fields):
    """A document from sentences written `word/TAG/head`, and `/STATUS` or `/?` on events.

    Heads count from 1 within the sentence; 0 is the root.
    """
    text, spans, tags, heads, starts, events = "", [], [], [], [], []
    for sentence in sentences:
        starts.append(len(spans))
        for token in sentence.split():
            word, tag, head, *status = token.split("/")
            spans.append((len(text), len(text) + len(word)))
            text += word + " "
            tags.append(tag)
            heads.append(starts[-1] + int(head) - 1 if int(head) else -1)
            events += [Event(*spans[-1], None if s == "?" else s) for s in status]
    return Document(text, spans, tags, heads, starts, events, [], [], **fields)


def tensed(rng, status):
    verb, owner, thing = rng.choice(VERBS), rng.choice(NOUNS), rng.choice(NOUNS)
    if status == "AFTER":
        return f"crews/NNS/3 will/MD/3 {verb}/VB/0/AFTER {owner}/NN/5 {thing}/NN/3 ././3"
    word, tag = (verb + "ed", "VBD") if status == "BEFORE" else (verb, "VBP")
    return f"crews/NNS/2 {word}/{tag}/0/{status} {owner}/NN/4 {thing}/NN/2 ././2"


def tenseless(rng, status):
    first, second, third = (rng.choice(NOUNS) for _ in range(3))
    return f"{first}/NN/3 {second}/NN/3 work/NN/0/{status} {third}/NN/3 ././3"


def _corpus(count, seed, domain, sentences):
    rng = random.Random(seed)
    return [parsed(sentences(rng), id=f"{domain}-{seed}-{n}", domain=domain) for n in range(count)]


def by_tense(count, seed=0, domain="news"):
    """The verb group gives each status."""

    def sentences(rng):
        return [tensed(rng, rng.choice(STATUSES)) for _ in range(rng.randint(8, 12))]

    return _corpus(count, seed, domain, sentences)


def by_position(count, seed=0, domain="news", order=STATUSES):
    """Only the third of the document that holds an event gives its status."""
    return _corpus(
        count, seed, domain, lambda rng: [tenseless(rng, s) for s in order for _ in "1234"]
    )


def by_neighbours(count, seed=0):
    """Each document keeps to one status, which the labelled events' own sentences do not show."""

    def sentences(rng):
        status = rng.choice(STATUSES)
        pairs = [(tensed(rng, status).replace(status, "?"), tenseless(rng, status)) for _ in "123"]
        return [sentence for pair in pairs for sentence in pair]

    return _corpus(count, seed, "news", sentences)


def write_jsonl(path, documents):
    rows = [
        {"id": d.id, "text": d.text, "events": [event._asdict() for event in d.events]}
        for d in documents
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
