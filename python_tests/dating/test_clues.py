"""Clues: which are found, what they do to an answer, and who may not read them."""

import json
from dataclasses import replace

import lxml.html
import numpy as np
import pandas
import pytest

from python_tests.cli.running import run
from temporal_fast import AD3, Document, InputError
from temporal_fast.dating import score_clues
from temporal_fast.dating._clues.disagreement import members_disagree
from temporal_fast.dating._clues.find import prose_clues
from temporal_fast.dating._mixture.mixtures import ProductMixture
from temporal_fast.dating._year_classes import YearClasses
from temporal_fast.formats import mask_dateline
from temporal_fast.report import explain
from temporal_fast.text import StatedDate
from temporal_fast.times._stated import find_stated

from .corpus import EXAMPLES, chances, documents, train

PLAIN = (
    "The parish council met in the school and agreed to mend the fence of the playing field. The "
    "members thanked the caretaker for his work and asked the secretary to write to the county."
)
CRISIS = (
    "Lehman Brothers filed for bankruptcy and the Treasury asked Congress for a $700 billion "
    "bailout of Wall Street. The Federal Reserve rescued AIG, and Fannie Mae and Freddie Mac were "
    "taken over in the subprime mortgage crisis, as John McCain and Sarah Palin campaigned."
)
MAIL = f"From: a@example.org\nDate: Mon, 6 Jun 2016 08:00:00 +0000\nSubject: Fence\n\n{PLAIN}"


@pytest.fixture(scope="module")
def digests():
    return AD3.from_pretrained("wiki-events", device="cpu")


@pytest.mark.parametrize(
    ("text", "quoted", "first", "last"),
    [
        ("It fell last year, in 1987.", "last year, in 1987", 1988, 1988),
        ("Sales of this year (2003) are up.", "this year (2003", 2003, 2003),
        ("We vote next year, in May 1961.", "next year, in May 1961", 1960, 1960),
        ("In 2011, last year, it rained.", "2011, last year", 2012, 2012),
        (
            "It was dug twenty-five\nyears ago, in 1900.",
            "twenty-five\nyears ago, in 1900",
            1925,
            1925,
        ),
        ("In 1950, half a century ago, we met.", "1950, half a century ago", 2000, 2000),
        ("We met nearly two years ago, in 2001.", "nearly two years ago, in 2001", 2002, 2003),
        ("Founded in 1899, the club turns 120 this year.", "1899, the club turns 120", 2019, 2019),
        ("It opened in 1930. Next year it turns 75.", "1930. Next year it turns 75", 2004, 2004),
        (
            "Today is the 50th anniversary of the 1953 flood.",
            "50th anniversary of the 1953",
            2003,
            2003,
        ),
        (
            "It is ten years since the crash of 1987.",
            "is ten years since the crash of 1987",
            1997,
            1997,
        ),
        ("A website on 🌊 COVID-19.", "COVID", 2020, 2199),
        ("It is on TikTok.", "TikTok", 2016, 2199),
        ("He bought an iphone.", "iphone", 2007, 2199),
        ("The Omicron\nvariant spread.", "Omicron\nvariant", 2021, 2199),
    ],
)
def test_a_clue_is_quoted_with_its_years(text, quoted, first, last):
    (clue,) = prose_clues(text)
    assert (clue.text, clue.first, clue.last) == (quoted, first, last)
    assert text[clue.start : clue.end] == quoted


@pytest.mark.parametrize(
    "text",
    [
        "He won in his last year, in 1994.",
        "Last year, 2000 people came.",
        "Ten years ago, 1500 ships called.",
        "It cost $2014 last year.",
        "This year is the tenth anniversary of resolution 1325.",
        "It held its fortieth anniversary in 1985.",
        "In 2012 it marked the 100th anniversary of the wreck.",
        "Tiktok, the clockwork man, was wound up.",
        "Omicron is a letter, and the birds twitter in Covidé.",
        "Founded in 1912, the club turns 100 in three years.",
        "Founded in 1912, the club turns 100 in 2012.",
        "Sales were $4 million last year, in 1972 dollars.",
        "It was built 900 years ago, in 1990.",
    ],
)
def test_a_look_alike_is_no_clue(text):
    assert prose_clues(text) == []


@pytest.mark.parametrize(
    ("item", "date", "kind"),
    [
        (MAIL, "2016-06-06", "mail header"),
        (f"LEEDS, 3 May 1931 - {PLAIN}", "1931-05-03", "dateline"),
        (
            f"Today, Monday 2 March 1998, it rained. {PLAIN} It is due by 2010.",
            "1998-03-02",
            "today",
        ),
        (Document(PLAIN, stated=StatedDate("2041-02", "shelf", "Feb 41")), "2041-02", "shelf"),
    ],
)
def test_a_stated_date_decides_even_outside_the_model(item, date, kind, digests):
    p, year = digests.predict(item), int(date[:4])
    assert (p.year, p.date, p.interval) == (year, date, (year, year))
    assert (p.clues[0].kind, p.clues[0].first, p.clues[0].last) == (kind, year, year)
    assert p.confidence > 0.9 and sum(p.probabilities.values()) == pytest.approx(1)
    ignoring = digests.predict(item, ignore_stated=True)
    assert (ignoring.year, ignoring.date, ignoring.clues) == (p.text_year, None, [])


def test_the_prose_keeps_its_own_estimate_and_a_conflict_is_flagged(digests):
    looking_back = digests.predict(f"Today, 15 September 2023, we look back. {CRISIS}")
    assert (looking_back.year, looking_back.text_year) == (2023, 2008)
    assert "stated_conflict" in looking_back.flags
    assert "stated_conflict" not in digests.predict(f"NEW YORK, 20 September 2008 - {CRISIS}").flags
    assert "stated_conflict" in digests.predict(f"LEEDS, 3 May 1931 - {PLAIN} See Facebook.").flags


def test_a_stated_date_that_is_still_to_come_is_flagged(digests):
    explanation = digests.explain("LEEDS, 3 May 2190 - Thank you.")
    assert explanation.prediction.year == 2190 and "stated_conflict" in explanation.prediction.flags
    assert explanation.conflicts == ["2190-05-03 has not come yet"]


def test_a_year_of_two_digits_takes_its_century_from_the_prose(digests):
    p = digests.predict(f"Sept. 20 '08\n\nDear Sir,\n{CRISIS}")
    assert (p.date, p.interval) == ("2008-09-20", (2008, 2008))
    sotu, letter = AD3.from_pretrained("sotu", device="cpu"), f"Jany 5/75\n\nDear Sir,\n{PLAIN}"
    assert sotu.predict(letter, not_after=1900, not_before=1850).date == "1875-01-05"
    assert sotu.predict(letter, not_before=1950).date == "1975-01-05"


def test_an_unknown_century_widens_the_range_and_rejects_no_claim():
    sotu, note = AD3.from_pretrained("sotu", device="cpu"), "March 28 '89\n\nDear Sir,\nThank you."
    p = sotu.predict(note)
    assert p.date.endswith("89-03-28") and p.interval[0] <= 1889 and p.interval[1] >= 1989
    claims = ["1889-03-28", "1989-03-28", "1889-04-28", "1890"]
    assert [c.plausible for c in sotu.check([note] * 4, claims)] == [True, True, False, False]


def created(text, day):
    return Document(text, stated=StatedDate(day, "file properties", day))


def test_file_properties_are_weighed_but_give_no_date_and_reject_nothing(digests):
    copied = digests.predict(created(CRISIS, "2021-07-16"))
    assert (copied.year, copied.date, copied.flags) == (2008, None, digests.predict(CRISIS).flags)
    assert digests.check(created(CRISIS, "2021-07-16"), "2008-09-20").verdict == "consistent"
    alone, filed = digests.predict([PLAIN, created(PLAIN, "2012-07-16")])
    assert filed.probabilities[2012] > 2 * alone.probabilities[2012] and filed.date is None


def test_the_candidates_that_lost_are_clues_with_their_reasons(digests):
    page = f"Due date: 14 June 2025\nUpdated 3 June 2019\nDate: 8 May 2019\n\n{PLAIN}"
    p = digests.predict(created(page, "2009-03-02"))
    assert p.date == "2019-05-08"
    assert [(clue.date, clue.ignored) for clue in p.clues] == [
        ("2019-05-08", None),
        ("2019-06-03", "the dateline ranks higher"),
        ("2009-03-02", "the dateline ranks higher"),
        ("2025-06-14", "its label names another date"),
    ]


@pytest.mark.parametrize(
    ("heading", "day", "alone"),
    [
        ("Date: 03/04/2019", "2019-04-03", "2019"),
        ("Harbour Study 3 April 2019", "2019-04-03", None),
    ],
)
def test_file_properties_settle_a_doubtful_printed_date(heading, day, alone, digests):
    text = f"{heading}\n\n{PLAIN}"
    assert digests.predict(created(text, "2019-04-05")).date == day
    assert getattr(find_stated(created(text, "2021-07-16")), "value", None) == alone


def test_a_mentioned_date_is_not_stated(digests):
    p = digests.predict(f"{PLAIN} The fence fell on 3 May 2011.")
    assert (p.date, p.clues, p.text_year) == (None, [], p.year)


@pytest.mark.parametrize("name", ["wiki-events", "sotu"])
def test_sums_and_new_words_move_any_model(name):
    dater = AD3.from_pretrained(name, device="cpu")
    years = [1700, 1851, 1852, 1994, 2014]
    predictions = dater.predict([f"{PLAIN} It fell last year, in {year - 1}." for year in years])
    assert [(p.year, p.text_year, p.date) for p in predictions] == [(y, y, None) for y in years]
    p = dater.predict(f"{PLAIN} The minutes were written by ChatGPT.")
    assert sum(chance for year, chance in p.probabilities.items() if year < 2022) < 0.01
    assert p.year >= 2022 and p.interval[0] >= 2022


def test_bounds_overrule_a_clue(digests):
    p = digests.predict(MAIL, not_after=2010)
    assert p.year <= 2010 and p.date is None and "stated_conflict" in p.flags
    p = digests.predict(f"{PLAIN} It fell about ten years ago, in 2000.", not_after=2009)
    assert 2008 <= p.interval[0] <= p.interval[1] <= 2009


def test_bounds_row_by_row(digests):
    earliest = pandas.Series([2020, None, 2004])
    one, free, other = digests.predict(
        [CRISIS] * 3, not_before=earliest, not_after=[None, "", 2005]
    )
    assert one.year >= 2020 and free.year == 2008 and other.year in (2004, 2005)
    with pytest.raises(InputError, match=r"^text 2: no year is both"):
        digests.predict([PLAIN] * 2, not_before=[2004, 2012], not_after=2010)
    with pytest.raises(InputError, match="not_before has fewer values"):
        digests.predict([PLAIN] * 2, not_before=[2004])


def test_members_that_point_far_apart_are_flagged():
    classes = YearClasses.from_years(range(2001, 2041))
    weights = np.zeros((1, 3, 2))
    weights[:, 0] = 1
    mixture = ProductMixture(weights, np.array([[1.0, 0.0]]), np.zeros((1, 2)))
    scores = np.zeros((4, 40, 2), np.float32)
    scores[:, 2, 0] = 9
    scores[0, 2, 1] = scores[1, 3, 1] = scores[2, 15, 1] = 9
    scores[3, 15, 1] = 0.5  # A member that is unsure disagrees with none.
    found = members_disagree(mixture, scores, np.zeros((4, 1)), classes, [[0], [1]])
    assert found.tolist() == [False, False, True, False]


def stating(corpus, year_of):
    """Each document with a date in its metadata, in a dateline and in its prose."""
    return [
        replace(
            document,
            text=f"1 May {year}\n\nToday, 1 May {year}, {document.text}",
            stated=StatedDate(f"{year}-05-01", "page metadata", ""),
        )
        for document in corpus
        for year in [year_of(document)]
    ]


def test_training_and_evaluate_never_read_stated_dates():
    corpus, held = documents(6), documents(3, seed=1)
    truthful, lying = (lambda document: document.year), (lambda document: 2002)
    first, second = (train(stating(corpus, year_of)) for year_of in (truthful, lying))
    assert first.fingerprint == second.fingerprint
    assert (chances(first.predict(held)) == chances(second.predict(held))).all()

    blank = [Document(PLAIN, year=document.year) for document in held]
    scores = [
        first.evaluate(stating(blank, year_of), progress=False) for year_of in (truthful, lying)
    ]
    assert scores[0] == scores[1] and scores[0]["accuracy"] == 0.25
    assert [p.year for p in first.predict(stating(blank, truthful))] == [d.year for d in blank]
    filed = [replace(d, stated=StatedDate(str(d.year), "page metadata", "")) for d in blank]
    assert first.evaluate(filed, mask_datelines=False, progress=False)["accuracy"] == 0.25


def test_masking_moves_nothing():
    text = f"It rained. Today, 2 March 1998, {PLAIN}"
    assert mask_dateline(Document(text)).text == text.replace("Today, 2 March 1998", " " * 19)


def test_predictions_save_to_parquet(digests, tmp_path):
    predictions = digests.predict([MAIL, PLAIN])
    for frame in (predictions.to_frame(), pandas.DataFrame(p.to_dict() for p in predictions)):
        frame.to_parquet(tmp_path / "years.parquet")
        read = pandas.read_parquet(tmp_path / "years.parquet")
        assert read["date"].fillna("").tolist() == ["2016-06-06", ""]
        assert "6 Jun 2016" in str(read["clues"][0])


def test_the_date_command(tmp_path):
    path = tmp_path / "box.jsonl"
    rows = [{"text": MAIL, "from": None}, {"text": CRISIS, "from": 2020}]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    mail, crisis = run("date", path, "--format", "jsonl", "--not-before-column", "from").rows
    assert (mail["date"], mail["clues"][0]["kind"]) == ("2016-06-06", "mail header")
    assert crisis["year"] >= 2020 and "from" not in crisis
    ignoring = run("date", path, "--format", "jsonl", "--ignore-stated").rows[0]
    assert (ignoring["year"], ignoring["clues"]) == (mail["text_year"], [])
    assert "(mail header) means 2016-06-06" in run("date", path).out
    assert "not both" in run("date", path, "--not-after", 2000, "--not-after-column", "from").error
    (table := tmp_path / "box.csv").write_text("text,from\nIt rained.,2020\n")
    error = run("date", table, "--not-before-column", "since").error
    assert "no columns are named 'since'" in error and "--keep-columns" not in error
    assert "'to'" in run("date", EXAMPLES / "catalogue.csv", "--not-after-column", "to").error


def test_explain_leads_with_why(digests):
    text = f"LEEDS, 3 May 1931 - {CRISIS} <b>Facebook</b> said so."
    page = explain(text, digests)
    tree = lxml.html.document_fromstring(page.html)
    assert tree.xpath("//section/@id")[:2] == ["verdict", "why"]
    why = tree.get_element_by_id("why")
    assert [quote.text_content() for quote in why.iter("q")] == ["LEEDS, 3 May 1931 -", "Facebook"]
    assert "2004 or later" in why.find_class("flags")[0].text_content()
    assert page.explanation.newest_terms[0].text in why.text_content()
    assert page.explanation.prediction == digests.predict(text)
    assert page.explanation.document.text == text
    assert (page.timeline.written, page.timeline.written_source) == ("1931-05-03", "stated")
    assert explain(text, digests, ignore_stated=True).timeline.written_source == "estimated"
    assert "1931-05-03" in page.explanation._repr_html_()


def test_reliabilities_are_counted():
    texts = {2015: "It fell last year, in 2014.", 2016: "It fell last year, in 2014. COVID!"}
    assert score_clues(Document(text, year=year) for year, text in texts.items()) == {
        "new word": {"found": 1, "right": 0, "within_a_year": 0},
        "relative year": {"found": 2, "right": 1, "within_a_year": 2},
    }
