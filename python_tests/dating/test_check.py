"""Claimed dates."""

import datetime

import pandas
import pytest

from python_tests.cli.running import run
from temporal_fast import AD3, Document, InputError
from temporal_fast.dating import score_check

from .test_clues import CRISIS, MAIL, PLAIN


@pytest.fixture(scope="module")
def dater():
    return AD3.from_pretrained("wiki-events", device="cpu")


@pytest.mark.parametrize(
    ("text", "claimed"),
    [
        (CRISIS, 2008),
        (CRISIS, datetime.date(2008, 10, 1)),
        (MAIL, "2016-06"),
        (MAIL, "2016-06-07"),
        (f"Today, 15 September 2023, we look back. {CRISIS}", 2023),
        ("Thank you.", 1950),
    ],
)
def test_a_plausible_claim(text, claimed, dater):
    check = dater.check(text, claimed)
    assert (check.plausible, check.reasons) == (True, [])


@pytest.mark.parametrize(
    ("text", "claimed", "reason"),
    [
        (CRISIS, 2003, "to 2003 or earlier"),
        (CRISIS, 2023, "to 2023 or later"),
        (MAIL, "1999-01-05", "(mail header) means 2016-06-06"),
        (MAIL, "2016-01-05", "(mail header) means 2016-06-06"),
        (f"{PLAIN} It fell last year, in 2014.", 2010, '"last year, in 2014"'),
        ("Thanks for the iPad.", 2005, '"iPad" (new word) means 2010 or later'),
        (f"LEEDS, 3 May 2015 - {PLAIN} We met despite COVID.", "2015-05-03", '"COVID"'),
        ("Thank you.", 2190, "has not come yet"),
    ],
)
def test_an_implausible_claim_has_its_reason(text, claimed, reason, dater):
    check = dater.check(text, claimed)
    assert check.plausible is False and any(reason in one for one in check.reasons)


def test_the_claim_never_reaches_the_dater(dater):
    assert dater.check(CRISIS, 2020).prediction == dater.predict(CRISIS)


def test_lists_and_their_frame(dater, tmp_path):
    checks = dater.check(
        [CRISIS] * 4, [2008, "2003-01-01", None, 2008], not_before=[None] * 3 + [2009]
    )
    assert [check.plausible for check in checks] == [True, False, None, False]
    assert checks[3].reasons == ["2008 is outside the bounds that were given"]
    checks.to_frame().to_parquet(tmp_path / "checks.parquet")
    assert pandas.read_parquet(tmp_path / "checks.parquet")["claimed"][1] == "2003-01-01"
    frame = pandas.DataFrame({"text": CRISIS, "year": [2008, 2003]})
    assert [check.plausible for check in dater.check(frame)] == [True, False]


def test_bad_claims(dater):
    with pytest.raises(InputError, match=r"^text 2: .*'soon' is not a date"):
        dater.check([PLAIN, PLAIN], [2008, "soon"])
    with pytest.raises(InputError, match="claimed has more values than texts"):
        dater.check([PLAIN], [2008, 2009])
    with pytest.raises(InputError, match="no date is claimed"):
        dater.check(PLAIN)


def test_the_command(tmp_path):
    path = tmp_path / "box.csv"
    rows = {"id": ["a", "b", "c"], "filed": ["2016-06-06", "1999", None], "text": MAIL}
    pandas.DataFrame(rows).to_csv(path, index=False)
    words = ("check", path, "--date-column", "filed")
    found = run(*words, "--format", "jsonl").rows
    assert [(row["id"], row["plausible"]) for row in found] == [
        ("a", True),
        ("b", False),
        ("c", None),
    ]
    assert "mail header" in found[1]["reasons"][0] and "(undated)" in run(*words).out
    assert run(*words, "-o", tmp_path / "checks.parquet").code == 0
    assert pandas.read_parquet(tmp_path / "checks.parquet")["plausible"].tolist() == [
        True,
        False,
        None,
    ]
    assert "--date-column" in run("check", path).error


def test_scores_go_by_the_prose(dater):
    shares = score_check(dater, [Document(f"OSLO, 1 May 1990 - {CRISIS}", year=2008)])
    assert (shares[0], shares[-5]) == (0, 1)
