import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast.times._stated import find_stated

BODY = "The harbour wall, built on 2 May 1908, fell in a storm, and the town has waited since."
ADDRESSES = "Harbour Office\n4 Quay Street\nWhitby\nYorkshire\nThe Clerk\nTown Hall\nYork\n"


@pytest.mark.parametrize(
    "template, value, kind",
    [
        ("From: a@example.org\n{Date: Mon, 3 Mar 2008 23:15 -0500}\n\nBODY", "2008-03-03", "mail"),
        ("To: all\r\n{Sent: Monday, March 3, 2008 9:15 AM}\r\n\r\nBODY", "2008-03-03", "mail"),
        ("Received: by x\n for y\nTo: all\n{Date: 3 Mar 97 10:00 GMT}\nBODY", "1997-03-03", "mail"),
        ("{WASHINGTON, March 3, 2008 (Reuters) -} BODY", "2008-03-03", "dateline"),
        ("Wall falls\n{By Harbour Staff, Sept. 4, 2011}\n\nBODY", "2011-09-04", "dateline"),
        ("Updated 5 May 2012\n{Published: 2008-03-03T10:15Z}\nBODY", "2008-03-03", "dateline"),
        ("{Date: 25/04/2008}\nBODY", "2008-04-25", "dateline"),
        ("{03/04/2008}\nBODY", "2008", "dateline"),
        ("{March 2008}\n\nBODY", "2008-03", "dateline"),
        ("BODY\n\nYours truly,\n{London, 3 May 1950.}\n", "1950-05-03", "dateline"),
        ("{Boston, the 3d of March, 1950.}\nDear Sir,\nBODY", "1950-03-03", "letter"),
        (ADDRESSES + "{9 June 1931}\nDear Madam,\nBODY\nBODY\nBODY", "1931-06-09", "letter"),
        ("Whitby\n{March 3rd, 1871}\n\nMy dear aunt,\nBODY", "1871-03-03", "letter"),
        ("{3rd Feb., 1871}\n\nBODY", "1871-02-03", "dateline"),
        ("{Boston, Feby. 3d, 1771}\n\nSir,\nBODY", "1771-02-03", "letter"),
        ("{Philadelphia July 3d. 1776}\n\nSir,\nBODY", "1776-07-03", "letter"),
        ("Harbour Festival 3 May 2030\n{9 June 2029}\nDear member,\nBODY", "2029-06-09", "letter"),
        ("To: all\n{Date: 3 Jan 100 10:00 -0500}\n\nBODY", "2000-01-03", "mail"),
        ("To: all\n{Date: 4 June 65 10:00}\n\nBODY", "1965-06-04", "mail"),
        ("{Whitby, 1931}\n\nMy dear aunt,\nBODY", "1931", "letter"),
        ("{Today, Friday 2 May 2008}, is a century since it rose.", "2008-05-02", "today"),
        ("BODY The mayor spoke {today (May 2, 2031}) of repairs.", "2031-05-02", "today"),
        ("{Today is the 2nd of May, 2008} and it rains.", "2008-05-02", "today"),
        ("{Yesterday, 31 December 1999}, it fell.", "2000-01-01", "today"),
        ("BODY {Signed at Whitby this 9th day of June, 1931}.", "1931-06-09", "today"),
    ],
)
def test_a_stated_date_is_found_and_quoted(template, value, kind):
    template = template.replace("BODY", BODY)
    text = re.sub("[{}]", "", template)
    found = find_stated(text)
    assert (found.value, found.kind.split()[0]) == (value, kind)
    assert (found.start, found.end) == (template.index("{"), template.index("}") - 1)
    assert found.text == text[found.start : found.end]


@pytest.mark.parametrize(
    "template",
    [
        "",
        "BODY",
        "On Monday, 3 March 2008, the wall fell.",
        "ROME, May 3 (Reuters) - BODY",
        "30 February 2008\nBODY",
        "1984\n\nBODY",
        "The Great Flood, January 1953\n\nBODY",
        "Harbour Festival 3 May 2030\n\nBODY",
        "Dear member,\nBODY\n\nHarbour Festival 3 May 2030",
        "Whitby, 3-5 May 2030\n\nBODY",
        "Deadline: 3 May 2030\nBODY",
        "Date of birth: 3 May 1950\nBODY",
        "Subject: The storm of 3 May 1950\n\nBODY",
        "3 May 1908: The wall is built.\n9 June 1931: It falls.",
        "BODY\n\nRetrieved 3 May 2020",
        "Agreed, thanks.\n\n-----Original Message-----\nFrom: Clerk\nSent: 3 May 2008\n\nBODY",
        "Fifty years ago today, on 2 May 1908, it was built.",
        "Today, 2 May 1908 is remembered as a holiday.",
        'The plaque reads: "Today, 2 May 1908, this wall was finished."',
    ],
)
def test_a_date_that_is_only_mentioned_or_has_no_year_is_not_stated(template):
    assert find_stated(template.replace("BODY", BODY)) is None


PIECES = "Today|,| |\n|Date:|To:|31|0|May|Aprİl|2008|9999|/|-|Dear|(|yesterday|10:15|+9999"


@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=12).map("".join))
def test_any_text_gives_a_date_or_nothing(text):
    found = find_stated(text)
    assert found is None or re.fullmatch(r"\d{4}(-\d\d){0,2}", found.value)
