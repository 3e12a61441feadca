"""No run of spaces, marks, numbers or times makes a scanner slower than linear."""

import time

import pytest

from temporal_fast.dating._clues.find import find_clues
from temporal_fast.text import Document
from temporal_fast.times import find_times

RUNS = [
    *(" ", "\n", "\r\n", "\t", "\xa0", "-", ".", ",", "(", "'", "1", "a", "\u0301\u0316", "-\n"),
    *("1 ", "1/", "1.", "1,", "2001 ", "2001-", "May ", "3 May 2001 ", "3 May 2001\n", "May, "),
    *("at 9 a.m. ", "Monday ", "from May to ", "two ", "two years ", "last year, in 2001, "),
    *("Date: ", "Date: 3/4/01\n", "To: a\n", "Today, 3 May 2001 ", "http://", "day of ", "> "),
    *("In 2001, ", "iPhones ", "\nFrom: a", "\n ", "Sep-\ntember "),
]


def seconds(text):
    start = time.process_time()
    find_times(text, "2013-03-20")
    find_clues([Document(text)])
    return time.process_time() - start


@pytest.mark.slow
@pytest.mark.parametrize("run", RUNS, ids=ascii)
def test_eight_times_the_text_takes_about_eight_times_as_long(run):
    def text(size):
        filler = run * (size // len(run))
        return f"Date: 3 May 2001{filler} it met on 4 May{filler} and voted on Tuesday{filler}"

    seconds(text(50))
    short = min(seconds(text(300)) for _ in range(2))
    assert any(seconds(text(2400)) < 20 * short + 0.01 for _ in range(3))
