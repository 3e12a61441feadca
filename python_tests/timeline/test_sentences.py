"""Hard sentences, through the shipped models. Each is written on a Wednesday."""

import pytest

from .checks import WEDNESDAY, check_story, event


@pytest.fixture
def read(model):
    def read(text, written=WEDNESDAY):
        timeline = model.predict(text, written=written)
        check_story(timeline)
        return timeline

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "The mayor said on Monday that the pool would reopen next year.",
            {"said": ("BEFORE", "2021-09-13"), "reopen": ("AFTER", "2022")},
        ),
        (
            "In 2016 the club said it would build a stadium in 2019, and it did.",
            {"said": ("BEFORE", "2016"), "build": ("BEFORE", "2019")},
        ),
        ("The museum opens in 2015.", {"opens": ("BEFORE", "2015")}),
        (
            "The port closed on Friday and will reopen on Friday.",
            {"closed": ("BEFORE", "2021-09-10"), "reopen": ("AFTER", "2021-09-17")},
        ),
        ("Between 1980 and 1990, exports doubled.", {"doubled": ("BEFORE", "1980")}),
        (
            "The referendum on 3 October follows last week's resignation of the governor.",
            {"referendum": ("AFTER", "2021-10-03"), "resignation": ("BEFORE", "2021-W36")},
        ),
        (
            "The hearing starts on Tuesday and the verdict is expected in December.",
            {"hearing": ("AFTER", "2021-09-21"), "verdict": ("AFTER", "2021-12")},
        ),
        (
            "The inauguration is tomorrow; the election was yesterday.",
            {"inauguration": ("AFTER", "2021-09-16"), "election": ("BEFORE", "2021-09-14")},
        ),
        (
            "The wedding was postponed until next spring.",
            {"wedding": ("AFTER", "2022-SP"), "postponed": ("BEFORE", None)},
        ),
        ("The launch is scheduled for 2 May 2023.", {"launch": ("AFTER", "2023-05-02")}),
        ("Shareholders oppose the upcoming merger.", {"merger": ("AFTER", None)}),
        ("The senate did not approve the bill.", {"approve": ("BEFORE", None)}),
        (
            "If the appeal fails, the miners will march on Saturday.",
            {"fails": ("AFTER", None), "march": ("AFTER", "2021-09-18")},
        ),
        (
            "The firm collapsed ten years after a merger in 1998.",
            {"collapsed": ("BEFORE", None), "merger": ("BEFORE", "1998")},
        ),
        ("The senate votes on Monday.", {"votes": ("AFTER", "2021-09-20")}),
        ("The exhibition closes in July.", {"closes": ("AFTER", "2022-07")}),
        ("Talks end on Monday without a deal", {"end": ("BEFORE", "2021-09-13")}),
        (
            "The army landed on 6 June 1944. It arrives in Paris on 25 August.",
            {"arrives": ("BEFORE", "1944-08-25")},
        ),
        (
            "The hearing was moved from Tuesday to Friday.",
            {"hearing": ("AFTER", "2021-09-17"), "moved": ("BEFORE", None)},
        ),
        ("By 2030, prices will have doubled.", {"doubled": ("AFTER", None)}),
        ("He left on Monday and will return at noon.", {"return": ("AFTER", None)}),
        ("The plant did not open until 2010.", {"open": ("BEFORE", "2010")}),
        ("Voters remember the election of 1997.", {"election": ("BEFORE", "1997")}),
        ("The bank published a forecast for 2030.", {"published": ("BEFORE", None)}),
    ],
)
def test_status_and_date(text, expected, read):
    timeline = read(text)
    found = {word: (event(timeline, word).status, event(timeline, word).date) for word in expected}
    assert found == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The senate did not debate or approve the bill.", {"approve": "negated"}),
        ("The state has never repaid the loan.", {"repaid": "negated"}),
        ("Nobody survived.", {"survived": "negated"}),
        (
            "He failed to qualify and refused to resign.",
            {"qualify": "negated", "resign": "negated"},
        ),
        ("He managed to escape.", {"escape": "certain"}),
        ("Had the wall fallen, the town would have flooded.", {"fallen": "negated"}),
        ("If the wall had fallen, the town would have flooded.", {"flooded": "negated"}),
        ("The line was to have opened in June.", {"opened": "negated"}),
        ("The concert, which was planned for Sunday, has been cancelled.", {"concert": "negated"}),
        ("Guards prevented them from entering.", {"prevented": "certain", "entering": "negated"}),
        ("If the appeal fails, the miners will march.", {"fails": "possible", "march": "possible"}),
        (
            "If the wall had not fallen, the town would not have flooded.",
            {"fallen": "certain", "flooded": "certain"},
        ),
        ("She would never have signed.", {"signed": "negated"}),
        ("The referendum will not take place.", {"referendum": "negated"}),
        ("The referendum will not take long.", {"referendum": "certain"}),
        ("The firm no longer sells cars.", {"sells": "negated"}),
        ("The rider nearly fell.", {"fell": "negated"}),
        ("Instead, prices nearly doubled.", {"doubled": "certain"}),
        ("The market may not recover.", {"recover": "possible"}),
        ("The firm may sell the plant.", {"sell": "possible"}),
        ("The firm hopes to sell the plant.", {"sell": "possible"}),
        ("The firm denied that it had bribed anyone.", {"denied": "certain", "bribed": "possible"}),
        ("The firm will sell the plant.", {"sell": "certain"}),
        ("The firm sold the plant but did not pay its debts.", {"sold": "certain"}),
    ],
)
def test_factuality(text, expected, read):
    timeline = read(text)
    assert {word: event(timeline, word).factuality for word in expected} == expected


@pytest.mark.parametrize(
    ("text", "first", "second", "order"),
    [
        ("The crowd left after the band finished.", "left", "finished", "AFTER"),
        ("The crowd left before the band finished.", "left", "finished", "BEFORE"),
        ("Police said that the driver had fled.", "said", "fled", "AFTER"),
        ("She resigned in 2019. She joined the board in 2004.", "resigned", "joined", "AFTER"),
        ("It will close in 2030. It will expand in 2025.", "close", "expand", "AFTER"),
        ("The trial begins on Monday.", "trial", "begins", "SIMULTANEOUS"),
        (
            "It sank at 9:30 a.m. on Monday. Alarms rang at 9:30 a.m. on Monday.",
            *("sank", "rang", "SIMULTANEOUS"),
        ),
        ("A ship sank. It is a big sea. It is cold. A dam burst.", "sank", "burst", "VAGUE"),
    ],
)
def test_order(text, first, second, order, model):
    spans = [(text.index(word), text.index(word) + len(word)) for word in (first, second)]
    timeline = model.predict(text, written=WEDNESDAY, events=spans)
    check_story(timeline)
    assert timeline.order(*timeline.events) == order


@pytest.mark.parametrize(
    "text",
    [
        "Some 1990 fans cheered, and the index fell to 2004 points.",
        "The office at 1901-1903 High St. closed as the 30-year Treasury yield rose.",
    ],
)
def test_numbers_are_not_times(text, read):
    assert read(text).times == []


def test_a_year_alone_leaves_the_day_unknown(read):
    timeline = read(
        "They met on Monday. Next month's summit worries them. It ends next year.", 2021
    )
    assert [time.value for time in timeline.times] == [None, None, "2022"]
    assert event(timeline, "met").time.text == "Monday"
    assert (event(timeline, "met").status, event(timeline, "summit").status) == ("BEFORE", "AFTER")


def test_a_day_that_no_calendar_has_keeps_its_span(read):
    (time,) = read("The ship sailed on 30 February 2019.").times
    assert (time.text, time.value) == ("30 February 2019", None)


def test_what_should_not_have_happened_is_not_denied(read):
    assert event(read("She should not have signed."), "signed").factuality != "negated"
