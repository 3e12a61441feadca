"""Events' dates from their context, their bounds, actors and clauses."""

import datetime
from itertools import product

import pytest

from temporal_fast import Document, InputError, Timeline
from temporal_fast.text import Event, Link, Time

from .checks import WEDNESDAY, check_story, event

LETTER = "My dear friend,\n\nYour parcel came safe. We moved to this farm six years ago."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'On 6 May 2015 the broker wrote to her: "I posted the deeds last week."',
            {"wrote": "2015-05-06", "posted": "2015-W18"},
        ),
        ('"We met yesterday," he wrote on 9 June 2011.', {"met": "2011-06-08"}),
        (
            "The strike began in April 1984. The owner had lived in Leeds, where he bought a mill "
            "in 1971. On 12 November he closed the gates.",
            {"bought": "1971", "closed": "1984-11-12"},
        ),
        (
            "On 2 July 2019 she visited the bank. She signed the form and left.",
            {"signed": "2019-07-02", "left": "2019-07-02"},
        ),
        (
            "On 2 July 2019 she visited the bank. Later she sold the farm.",
            {"visited": "2019-07-02", "sold": None},
        ),
        (
            "On 8 May 2018 the council confirmed that the firm had bid for the site.",
            {"confirmed": "2018-05-08", "bid": None},
        ),
        (
            "A man has been arrested over the bombings in Oslo last year.",
            {"arrested": None, "bombings": "2020"},
        ),
        ("The mill closed in 1970. Her father emigrated.", {"closed": "1970", "emigrated": None}),
        ("She went abroad for six months.", {"went": None}),
    ],
)
def test_dates_follow_the_story_s_own_time(text, expected, model):
    timeline = model.predict(text, written=WEDNESDAY)
    check_story(timeline)
    assert {word: event(timeline, word).date for word in expected} == expected


def test_a_date_says_where_it_came_from(model):
    text = "On 2 July 2019 she visited the bank. She signed the form.\n\nHer son will object."
    found = [one.date_source for one in model.predict(text, written=WEDNESDAY).events]
    assert found == ["phrase", "context", None]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The roof leaked from March to May 2018.", ("2018-03", "2018-03-01", "2018-05-31")),
        ("She has worked there since 2015.", ("2015", "2015-01-01", None)),
        ("He waited until June 2019.", (None, None, "2019-06-30")),
        ("They paid before 5 May 2020.", (None, None, "2020-05-04")),
        ("They paid by 5 May 2020.", (None, None, "2020-05-05")),
        ("They paid after 5 May 2020.", (None, "2020-05-06", WEDNESDAY)),
        ("Rents rose in the 1980s.", ("198", "1980-01-01", "1989-12-31")),
        ("The mill burned.", (None, None, WEDNESDAY)),
        ("The mill will reopen.", (None, WEDNESDAY, None)),
    ],
)
def test_bounds(text, expected, model):
    (one,) = model.predict(text, written=WEDNESDAY).events
    assert (one.date, one.earliest, one.latest) == expected


def test_generated_sentences_get_calendar_dates_and_ordered_bounds(model):
    clauses = ("The crew repaired it", "She will return", "He has waited", "The vote is due")
    leads = ("", "in", "on", "since", "until", "before", "by", "after", "for", "from May to")
    times = ("1998", "March", "Monday", "2 May 2030", "six months", "now", "next year", "noon")
    texts = [" ".join(filter(None, words)) + "." for words in product(clauses, leads, times)]
    timelines = model.predict(texts, written=WEDNESDAY)
    for timeline in timelines:
        check_story(timeline)
    assert sum(one.date is not None for timeline in timelines for one in timeline.events) > 50


@pytest.mark.parametrize(
    ("text", "word", "actor", "clause"),
    [
        ("Rain fell, and the old bridge collapsed.", "collapsed", "the old bridge", None),
        ("The nurse packed and left.", "left", "The nurse", "left"),
        ("The firm plans to sell the site.", "sell", "The firm", "The firm plans to sell the site"),
        ("We thank the pilot who landed it.", "landed", "the pilot", "the pilot who landed it"),
        ("They mourned after the crash.", "crash", None, "They mourned after the crash"),
    ],
)
def test_who_did_what(text, word, actor, clause, model):
    one = event(model.predict(text, written=WEDNESDAY), word)
    assert (one.actor, one.clause) == (actor, clause or f"{actor} {word}")


@pytest.mark.parametrize("verb", ["alleged", "claimed", "argued"])
def test_what_is_only_alleged_is_not_certain(verb, model):
    timeline = model.predict(f"Her lawyer {verb} that the bank had forged it.", written=WEDNESDAY)
    assert [event(timeline, word).factuality for word in (verb, "forged")] == [
        "certain",
        "possible",
    ]


def test_an_unsure_year_gives_no_dates_and_shows_its_range(model):
    timeline, prediction = model.predict(LETTER), model.dater.predict(LETTER)
    assert timeline.written_source == "estimated" and event(timeline, "moved").date is None
    assert [int(day[:4]) for day in timeline.written_range] == list(prediction.interval)
    assert timeline.written_flags == prediction.flags


def test_the_dater_s_bounds_and_ignoring_a_stated_date(model):
    text = f"4 May 1871\n\n{LETTER}"
    assert event(model.predict(text), "moved").date == "1865"
    bounded = model.predict(text, ignore_stated=True, not_before=1950, not_after=1960)
    first, last = map(datetime.date.fromisoformat, bounded.written_range)
    assert bounded.written_source == "estimated" and 1950 <= first.year <= last.year <= 1960


@pytest.mark.parametrize(
    "text",
    [
        "If the talks fail, the union will strike.",
        "The board discussed the upcoming merger and the wedding next June.",
        "Drivers are being asked to avoid the harbour.",
    ],
)
def test_status_and_timeline_agree(text, model):
    alone, events = model.status.predict(text), model.predict(text, written=WEDNESDAY).events
    assert [one.start for one in alone] == [one.start for one in events]
    assert alone[0].status == events[0].status and alone[-2].status == events[-2].status


def report(day, is_linked):
    text = f"The ferry sailed on {day} May 2001.\n\nThe captain resigned."
    start, other = text.index(f"{day} May"), text.index("resigned")
    links = [Link(1, 3, "IS_INCLUDED"), Link(2, 3, "IS_INCLUDED" if is_linked else "AFTER")]
    events, times = [Event(10, 16), Event(other, other + 8)], [Time(start, text.index("."))]
    return Document(text, events=events, times=times, links=links, date="2001-06-20")


@pytest.mark.parametrize("is_linked", [True, False])
def test_a_model_learns_its_corpus_s_context_and_is_saved(is_linked, model, tmp_path):
    corpus = [report(day, is_linked) for day in range(1, 29)] * 4
    trained = Timeline.train_on(corpus, corpus[:2], status=model.status, progress=False)
    trained.save_pretrained(tmp_path / "model", copy_status=False)
    loaded = Timeline.from_pretrained(tmp_path / "model", device="cpu")
    assert loaded.fingerprint == trained.fingerprint != model.fingerprint
    found = event(loaded.predict(report(30, True).text, written="2001-06-20"), "resigned")
    assert found.date == ("2001-05-30" if is_linked else None)


def test_a_corpus_without_links_teaches_nothing(model):
    with pytest.raises(InputError, match="no document links an event to a time"):
        Timeline.train_on([Document("It rained.", year=2001)], status=model.status, progress=False)
