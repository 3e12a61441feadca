"""A small made-up corpus with every layer, for the tests that train."""

import itertools

from temporal_fast.annotator import Sizes
from temporal_fast.text import DCT, Document, Event, Link, Time

TINY = Sizes(200, 50, 128, vector=8, word=8, affix=16, hidden=16, arc=16, link=16)


def sentence(noun, verb, day, future):
    """Rows of word, tag, head (from 1) and relation."""
    rows = [("The", "DT", 2, "det"), (noun, "NN", 3 + future, "nsubj")]
    rows += [("will", "MD", 4, "aux"), (verb, "VB", 0, "root")] if future else []
    rows += [] if future else [(verb + "ed", "VBD", 0, "root")]
    root = len(rows)
    return [
        *rows,
        ("on", "IN", root + 2, "case"),
        (day, "NNP", root, "obl"),
        (".", ".", root, "punct"),
    ]


def sentences():
    nouns = ("shop", "gate", "mill", "bank")
    choices = nouns, ("open", "fail", "start"), ("Monday", "Friday"), (False, True)
    return [sentence(*choice) for choice in itertools.product(*choices)]


def document(parsed):
    result = Document("", [], [], [], [], [], [], [])
    for number, rows in enumerate(parsed, 1):
        first = len(result.spans)
        result.sentence_starts.append(first)
        for word, tag, head, relation in rows:
            result.text += " " * (word != "." and bool(result.text)) + word
            span = len(result.text) - len(word), len(result.text)
            result.spans.append(span)
            result.tags.append(tag)
            result.heads.append(first + head - 1 if head else -1)
            if relation == "root":
                result.events.append(Event(*span))
                result.links.append(Link(number, DCT, "AFTER" if tag == "VB" else "BEFORE"))
            elif relation == "obl":
                result.times.append(Time(*span))
                result.links.append(Link(len(parsed) + number, number, "INCLUDES"))
    return result


def documents(step=5):
    """Pairs of sentences; another `step` pairs them differently."""
    parsed = sentences()
    return [
        document([rows, parsed[(step * index + 2) % len(parsed)]])
        for index, rows in enumerate(parsed)
    ]
