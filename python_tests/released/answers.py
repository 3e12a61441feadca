"""What the released models and the stored fixtures say of a few texts, as plain JSON."""

from dataclasses import replace
from pathlib import Path

from temporal_fast import AD3, Annotator, EventStatus

TESTS = Path(__file__).parents[1]
TEXTS = [
    "Ash from the Eyjafjallajökull volcano kept Europe's airports closed for a third day. "
    "Airlines, still recovering from the recession of 2009, said that they were losing "
    "$200 million a day, and will ask Brussels for help next week.",
    "The Congress has made liberal appropriations for the improvement of our harbors. "
    "I transmit herewith the report of the Secretary of War, who recommends that the forts "
    "upon the frontier be garrisoned before the ensuing winter.",
    "Voters in Scotland rejected independence on Thursday, September 18.\n\n"
    "“We accept the verdict,” the First Minister said. Talks on new powers are continuing, "
    "and a draft law will be published in January.",
]
FIXTURES = Path(__file__).parent / "fixtures"


def annotations(annotator):
    layers = ("spans", "tags", "heads", "sentence_starts", "events", "times", "links")
    return [{name: getattr(annotator(text), name) for name in layers} for text in TEXTS]


def years(dater, texts=TEXTS):
    return [
        {"year": p.year, "interval": p.interval, "probabilities": p.probabilities}
        for p in dater.predict(texts)
    ]


def years_of_a_mixed_archive(dater):
    story = "The council of Place2x0 opened the bridge."
    return years(dater, [*TEXTS, f"{story} It closed in 2001, and the gazette reports it."])


def statuses(model):
    """Without the rules of grammar, with which status-2 has since been corrected."""
    model.classifier.config = replace(model.config, rules=False)
    return [
        [[e.start, e.end, e.status, e.probabilities] for e in model.predict(text)] for text in TEXTS
    ]


def answers(name, **options):
    """The answers of a model in `MODELS`."""
    kind, source, ask = MODELS[name]
    return ask(kind.from_pretrained(source, device="cpu", **options))


MODELS = {
    "annotator": (Annotator, "annotator", annotations),
    "wiki-events": (AD3, "wiki-events", years),
    "sotu": (AD3, "sotu", years),
    "status": (EventStatus, "status", statuses),
    "stored annotator": (Annotator, TESTS / "annotator/fixtures/v1", annotations),
    "stored dater": (AD3, TESTS / "dating/fixtures/dater-v1", years),
    "stored enriched model": (EventStatus, TESTS / "status/fixtures/enriched-1", statuses),
    "stored joint model": (EventStatus, TESTS / "status/fixtures/joint-1", statuses),
    "annotator-2": (Annotator, "annotator-2", annotations),
    "status-2": (EventStatus, "status-2", statuses),
    "stored annotator of 51bcd5b": (Annotator, FIXTURES / "joint-51bcd5b/annotator", annotations),
    "stored mixed dater of 51bcd5b": (
        AD3,
        FIXTURES / "mixed-dater-51bcd5b",
        years_of_a_mixed_archive,
    ),
    "stored paper dater of 51bcd5b": (AD3, FIXTURES / "paper-dater-51bcd5b", years),
    "stored joint model of 51bcd5b": (EventStatus, FIXTURES / "joint-51bcd5b", statuses),
    "stored enriched model of 51bcd5b": (EventStatus, FIXTURES / "enriched-51bcd5b", statuses),
}
