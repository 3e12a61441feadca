from itertools import pairwise

from temporal_fast.text import validate

STORY = (
    "The harbour board met on Tuesday and approved a new ferry. Its chair said that the old boat, "
    "built in 1974, had failed two inspections last year.\n\n"
    '"We didn\'t have a choice," she told reporters. The ferry will enter service in March 2031.'
)


def assert_tree(heads):
    assert heads.count(-1) == 1 and all(-1 <= head < len(heads) for head in heads)
    rooted = {-1}
    for token in range(len(heads)):
        path = set()
        while token not in rooted:
            assert token not in path
            path.add(token)
            token = heads[token]
        rooted |= path


def assert_well_formed(document):
    validate(document)
    assert document.is_annotated
    for first, end in pairwise([*document.sentence_starts, len(document.spans)]):
        assert all(head == -1 or first <= head < end for head in document.heads[first:end])
        assert_tree([max(head - first, -1) for head in document.heads[first:end]])


def marked(document, mentions):
    return [document.text[mention.start : mention.end] for mention in mentions]


def without_offsets(document):
    layers = (document.tags, document.heads, document.sentence_starts, document.links)
    return (*layers, len(document.events), len(document.times))
