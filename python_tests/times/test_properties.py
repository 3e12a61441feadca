"""What holds for every sentence of a kind: no value is better than a wrong one."""

import datetime
import itertools
import random

import pytest

from temporal_fast.formats import parse_year
from temporal_fast.formats._catalogues.dates import parse_date
from temporal_fast.times import find_times, resolve
from temporal_fast.times._periods import Period
from temporal_fast.times._stated import find_stated

WEDNESDAY = "2021-06-09"
FORMS = [
    *("{d} %B %Y", "{th} %B, %Y", "the {th} of %B %Y", "{th} day of %B, %Y", "%A, {d} %B %Y"),
    *("{d} %b %Y", "{d} %b. %Y", "{th} %b., %Y", "{th}. %b. %Y", "{d} %b: %Y", "{d}. %B %Y"),
    *("%B {d}, %Y", "%B {th} %Y", "%B the {th}, %Y", "%b. {d}, %Y", "%b. {th}. %Y", "%b: {d} %Y"),
    *("%a %b {d} %Y", "%A, %B {d},%Y", "%B {d}. %Y", "%B {th} %A %Y", "%a. {d} %b. %Y"),
    *("%d-%b-%Y", "%d%b%Y", "%b-%d-%Y", "%d/%b/%Y", "%Y-%m-%d", "%Y/%m/%d", "%Y %B {d}"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m-%d-%Y", "{d}. {roman}. %Y", "{d} %B, A.D. %Y"),
]
ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii"]
FRAMES = [
    *("The wall fell on {}.", "On {}, the wall fell.", "It opens on {} in the town."),
    *("The wall ({}) fell.", "By {} the men had gone.", "Letter of {} from the mayor"),
]


def values(text, written=WEDNESDAY):
    return [time.value for time in find_times(text, written)]


def days(count, seed):
    """Past the twelfth, so that figures can be read in only one order."""
    pick = random.Random(seed).randint
    return [datetime.date(pick(1700, 2040), pick(1, 12), pick(13, 28)) for _ in range(count)]


def spelt(day, form):
    suffix = {21: "st", 22: "nd", 23: "rd"}.get(day.day, "th")
    return day.strftime(form.format(d=day.day, th=f"{day.day}{suffix}", roman=ROMAN[day.month - 1]))


@pytest.mark.parametrize("form", FORMS)
def test_cells_arguments_headings_and_prose_read_a_date_alike(form):
    for day in days(8, form):
        words, value = spelt(day, form), day.isoformat()
        assert (parse_date(words), parse_year(words)) == (value, day.year), words
        assert resolve("today", words) == value, words
        for page in (f"Whitby\n{words}\n\nDear Sir,\n", f"Date: {words}\n", f"Whitby, {words}.\n"):
            assert getattr(find_stated(page), "value", None) == value, page
        for frame in FRAMES:
            assert values(frame.format(words)) == [value], frame.format(words)


@pytest.mark.parametrize("part", ["3 May", "May 3,", "3rd Aug.", "Sept. 4", "the 2nd of June,"])
def test_a_written_year_is_never_replaced(part):
    years = {"410": "0410", "987": "0987", "44 BC": "BC0044", "79 AD": "0079", "AD 79": "0079"}
    years |= {"'98": "1998", "nineteen eighty-eight": "1988", "two thousand and five": "2005"}
    years |= {"of 1850": "1850", "(1850)": "1850", "in 1850": "1850", "in the year 800": "0800"}
    for (words, year), frame in itertools.product(years.items(), FRAMES[:4]):
        text = frame.format(f"{part} {words}")
        assert all(value is None or value.startswith(year) for value in values(text)), text


def test_a_range_of_days_as_the_date_of_writing_is_their_month():
    assert resolve("last year", "3-5 March 2008") == "2007"
    assert resolve("yesterday", "3-5 March 2008") is None


ENDS = [
    ["Monday", "Wednesday", "Thursday", "Sunday", "last Friday", "next Tuesday", "tomorrow"],
    ["January", "April", "June", "October", "March 2019", "last May", "next February"],
    ["5 June", "12 June", "28 December", "3 January", "June 30", "1 May 2020", "Friday 11 June"],
    ["9 a.m.", "5 p.m.", "noon", "11 p.m. on Monday", "2 a.m. yesterday"],
    ["spring", "autumn", "the winter", "the third quarter", "Christmas", "Easter", "2019"],
]
RANGES = ["was shut from {} to {}", "will be shut between {} and {}", "is shut from {} until {}"]


@pytest.mark.parametrize("ends", ENDS, ids=lambda ends: ends[0])
def test_a_range_never_ends_before_it_starts(ends):
    pairs = list(itertools.product(itertools.permutations(ends, 2), RANGES))
    whole = 0
    for (pair, frame), written in zip(pairs, itertools.cycle([WEDNESDAY, "2020-12-31"])):
        text = f"The road {frame.format(*pair)}."
        periods = [Period.parse(value) for value in values(text, written)]
        if len(periods) == 2 and all(periods):
            assert not periods[1].precedes(periods[0]), (text, written)
            whole += 1
    assert whole > len(pairs) / 3


@pytest.mark.parametrize(
    ("phrase", "right"),
    [
        ("from 5 to 12 June", ["2021-06-05", "2021-06-12"]),
        ("two days before yesterday", ["2021-06-06"]),
        ("on 2019/aug/01", ["2019-08-01"]),
        ("on 12-Feb-16", ["2016-02-12"]),
        ("on 24 August 410", ["0410-08-24"]),
        ("on 15 March 44 BC", ["BC0044-03-15"]),
        ("in the 1320s BC", ["BC132"]),
        ("on the second of June, nineteen eighty-eight", ["1988-06-02"]),
        ("on Friday 28/05", ["2021-05-28"]),
        ("on Tuesday 1st", ["2021-06-01"]),
        ("the Friday before last", ["2021-05-28"]),
        ("two years and three months ago", ["2019-03"]),
        ("at ten past 3pm yesterday", ["2021-06-08T15:10"]),
    ],
)
def test_a_phrase_is_read_whole(phrase, right):
    assert values(f"The road was shut {phrase}.") == right


@pytest.mark.parametrize(
    ("phrase", "right"),
    [
        ("on the second Monday", []),
        ("on the Monday after the storm", []),
        ("on the Friday before Christmas", ["2020-12-18", "2020-12-25"]),
        ("on the Sunday after next", ["2021-06-20"]),
        ("two Fridays ago", ["2021-05-28"]),
        ("a week ago last Friday", ["2021-05-28"]),
        ("a week last Friday", ["2021-05-28"]),
        ("two weeks before 3 May 2020", ["2020-04-19", "2020-05-03"]),
        ("the summer before last", ["2019-SU"]),
        ("the March before last", ["2020-03"]),
        ("two summers ago", ["2019-SU"]),
        ("one and a quarter years ago", ["2020-03"]),
        ("2.5 years ago", ["2018", "2018-12"]),
        ("two or three days ago", ["PAST_REF"]),
        ("a year and a day ago", ["2020-06-08"]),
        ("two hundred and fifty thousand years ago", []),
        ("twenty five years ago", ["1996"]),
        ("a couple of hundred years ago", ["1821"]),
        ("at twenty-five to 4pm yesterday", ["2021-06-08T15:35"]),
        ("at five after 3pm yesterday", ["2021-06-08T15:05"]),
        ("at three thirty pm yesterday", ["2021-06-08T15:30", "2021-06-08"]),
        ("on Monday the fourteenth", ["2021-06-14"]),
        ("on Tue 25.5", ["2021-05-25"]),
        ("on Tuesday 25.05", ["2021-05-25"]),
        ("on 3 May of that year", []),
        ("in May of the following year", []),
        ("in May two years ago", ["2019-05"]),
        ("on 3 May 5780 AM", []),
        ("in the third century AH", []),
        ("in the second millennium BC", []),
        ("on the previous Tuesday", []),
        ("on Black Friday", []),
        ("in last week of 2016", ["2016"]),
        ("for the week beginning 3 May", ["2021-05-03", "2021-W18"]),
        ("at 20 min past 8pm yesterday", ["2021-06-08T20:20"]),
        ("on Monday the twenty-seventh at 6pm", []),
        ("on 6/4 at 4pm", []),
        ("at 6pm every day", []),
        ("on January twenty five nineteen eighty six", ["1986-01-25"]),
        ("on the 45th of May", ["2021-05"]),
    ],
)
def test_a_phrase_that_is_partly_understood_has_no_other_date(phrase, right):
    dates = [value for value in values(f"The road was shut {phrase}.") if Period.parse(value)]
    assert set(dates) <= set(right), phrase


UNITS = (
    "square metres|sq ft|cubic feet|acres|hectares|km|kilometres|miles|feet|tonnes|kg|litres|MW"
    "|watts|rpm|calories|degrees|pixels|euros|dollars|per cent|hours|words|pages|seats|units|ft"
    "|gallons a day|metres high|nautical miles|mAh|kJ|mm|US dollars|head of cattle|sq. m|kilos|lb"
)


@pytest.mark.parametrize("unit", UNITS.split("|"))
def test_a_measure_dates_nothing(unit):
    frames = [
        "It is {}.",
        "It grew by {} and stopped.",
        "In all {} was lost.",
        "It fell to {}.",
    ]
    for number, frame in itertools.product((1200, 1850, 1999, 2000, 2021), frames):
        text = frame.format(f"{number} {unit}")
        assert not any(map(Period.parse, values(text))), text


@pytest.mark.parametrize(
    "law",
    [
        *("the Rent Act {}", "the Rent Act of {}", "the {} Act", "the {} Housing Act"),
        *("the Harbours (Scotland) Act {}", "the Harbour Rules {}", "the Dock Regulations {}"),
        *("the Sale of Goods Act, {}", "Directive {}/46/EC", "Regulation (EU) {}/679"),
        *("Harbour v Eastwick [{}] EWCA Civ 12", "the Finance (No. 2) Act {}", "SI {}/1234"),
        *("the Harbour Order {}", "the Harbour Act ({})", "section {} of the Code"),
    ],
)
def test_the_year_of_a_law_dates_nothing(law):
    for year in (1893, 1977, 2016):
        assert values(f"He was charged under {law.format(year)}.") == []
