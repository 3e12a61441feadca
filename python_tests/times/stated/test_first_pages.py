import re
from pathlib import Path

import pytest

from temporal_fast.times._stated import find_stated

BODY = (
    "The owner of the warehouse wants to add a second floor to it, and those who live beside it "
    "object that they would lose their light in the afternoons and their view of the harbour."
)
_, *PARTS = re.split(
    r"^=== (.*)\n", Path(__file__).with_name("first_pages.txt").read_text("utf-8"), flags=re.M
)
PAGES = [
    (None if day == "none" else day, page.replace("BODY", BODY).replace("~", "\t"))
    for day, page in zip(PARTS[::2], PARTS[1::2], strict=True)
]


@pytest.mark.parametrize(("day", "page"), PAGES, ids=[str(day) for day, _ in PAGES])
def test_a_first_page_gives_its_own_day(day, page):
    for text in (page, page.replace("\n", "\r\n"), page.replace(" ", "\xa0"), f"\n\n{page}\n"):
        stated = find_stated(text)
        assert (stated and stated.value) == day
