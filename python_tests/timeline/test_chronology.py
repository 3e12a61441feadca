"""`chronology`: its entries, its files, and its page in a browser."""

import json
import shutil
import subprocess

import lxml.html
import pandas
import pypdf
import pytest

from python_tests.cli.running import run
from temporal_fast import InputError
from temporal_fast.timeline._chronology import merging

REPORTS = {
    "2021-09-14": "The ferry Aurora sank off Bergen on Monday, the coast guard said. "
    "The owner may sell the fleet in 2023.",
    "2021-09-15": "The ferry Aurora sank off Bergen on 13 September. "
    "A yard in Gdansk built it in 1987. The inquiry will open next month.",
    "2021-09-20": "Divers reached the wreck <b>&amp; 🌊 on Friday.\n\n"
    "Earlier the ferry Aurora sank off Bergen.",
}
TEXTS, DAYS = list(REPORTS.values()), list(REPORTS)


@pytest.fixture(scope="module")
def entries(model):
    return model.chronology(TEXTS, written=DAYS)


@pytest.fixture
def catalogue(tmp_path):
    frame = pandas.DataFrame({"id": ["a", "b", "=c"], "date": DAYS, "text": TEXTS})
    frame.to_csv(tmp_path / "reports.csv", index=False)
    return tmp_path / "reports.csv"


def test_entries_are_sorted_and_merged_without_reporting_verbs(entries):
    assert [(entry.date, entry.event, entry.factuality) for entry in entries] == [
        ("1987", "built", "certain"),
        ("2021-09-13", "sank", "certain"),
        ("2021-09-17", "reached", "certain"),
        ("2021-10", "open", "certain"),
        ("2023", "sell", "possible"),
    ]
    assert entries[0].actor == "A yard in Gdansk"
    mentions = sorted((index, TEXTS[index][start:end]) for index, start, end in entries[1].sources)
    assert mentions == [(0, "sank"), (1, "sank"), (2, "sank")]


@pytest.mark.parametrize(
    ("other", "written"),
    [
        ("Mayor Jones resigned on 3 May 2021.", "2021-05-10"),
        ("Judge Smith resigned on 4 May 2021.", "2021-05-10"),
        ("Judge Smith did not resign on 3 May 2021.", "2021-05-10"),
        ("Judge Smith resigned.", "2025-01-10"),
    ],
    ids=["another actor", "another day", "denied", "undated, years later"],
)
def test_different_events_stay_apart(other, written, model):
    texts = ["Judge Smith resigned on 3 May 2021.", other]
    found = model.chronology(texts, written=["2021-05-10", written])
    assert found and all(len(entry.sources) == 1 for entry in found)


@pytest.mark.parametrize(
    ("filters", "events"),
    [
        ({"since": "2021-09-14", "until": 2021}, ["reached", "open"]),
        ({"until": "1987-06"}, ["built"]),
        ({"factuality": "possible"}, ["sell"]),
        ({"words": ["diver", "in gdansk"]}, ["built", "reached"]),
        ({"words": ".*"}, []),
    ],
)
def test_filters(filters, events, model):
    assert [entry.event for entry in model.chronology(TEXTS, DAYS, **filters)] == events


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"since": "soon"}, "take a day, a month or a year"),
        ({"since": 2022, "until": 2021}, "no day is both"),
        ({"factuality": "sure"}, "unknown factuality"),
    ],
)
def test_bad_filters(filters, message, model):
    with pytest.raises(InputError, match=message):
        model.chronology(TEXTS, DAYS, **filters)


def test_tables_have_one_schema(entries, model):
    nothing = model.chronology(["Red apples", ""], written=2020)
    assert not nothing and nothing.to_arrow().schema == entries.to_arrow().schema
    assert "No dated events" in nothing.to_html()
    assert entries.to_frame()["clause"].tolist() == [entry.clause for entry in entries]


def test_each_mention_is_compared_with_a_bounded_number_of_events(model, monkeypatch):
    likeness, calls = merging._likeness, []
    monkeypatch.setattr(merging, "_likeness", lambda *pair: calls.append(1) or likeness(*pair))
    counts = []
    for size in (30, 300):
        texts = [f"Clerk{n} resigned from the bank on 3 May 2021." for n in range(size)]
        assert sum(len(entry.sources) for entry in model.chronology(texts, 2022)) == size
        counts.append(len(calls))
        calls.clear()
    assert 0 < counts[1] < 13 * counts[0]


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        ("csv", pandas.read_csv),
        ("parquet", pandas.read_parquet),
        ("jsonl", lambda path: pandas.DataFrame(map(json.loads, path.read_text().splitlines()))),
    ],
)
def test_the_command_writes_the_method_s_entries(suffix, read, entries, catalogue, tmp_path):
    assert run("chronology", catalogue, "--output", tmp_path / f"out.{suffix}").code == 0
    frame = read(tmp_path / f"out.{suffix}")
    assert frame["clause"].tolist() == [entry.clause for entry in entries]
    sources = frame["sources"][1]
    sources = json.loads(sources) if suffix == "csv" else sources
    assert sorted(source["document"] for source in sources) == ["=c", "a", "b"]


def test_the_command_filters_its_table(catalogue):
    header, _, row = run("chronology", catalogue, "--until", "2000").out.splitlines()
    assert header.split()[:3] == ["date", "earliest", "latest"]
    assert "A yard in Gdansk built it in 1987" in row


def check_page(page):
    """Every link has its target, and the sources are the users' texts, as text."""
    assert not page.xpath("//script | //link | //img | //article//b")
    targets = {element.get("id"): element for element in page.xpath("//*[@id]")}
    assert all(link[1:] in targets for link in page.xpath("//a/@href"))
    assert [text.text_content() for text in page.find_class("text")] == TEXTS
    links = page.xpath("//tr[@id='e2']//a/@href")
    assert [(targets[link[1:]].tag, targets[link[1:]].text) for link in links] == [
        ("mark", "sank")
    ] * 3


def test_the_page_links_entries_to_their_highlighted_sources(catalogue, tmp_path):
    assert run("chronology", catalogue, "--output", tmp_path / "page.html").code == 0
    check_page(lxml.html.parse(tmp_path / "page.html").getroot())


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_opens_and_prints_in_a_browser(entries, tmp_path):
    (page := tmp_path / "page.html").write_text(entries.to_html(), "utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", *offline]

    def show(*options):
        command = [*browser, *options, page.as_uri()]
        return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout

    check_page(lxml.html.fromstring(show("--dump-dom").decode()))
    show(f"--print-to-pdf={tmp_path / 'page.pdf'}", "--no-pdf-header-footer")
    table, sources = (
        sheet.extract_text() for sheet in pypdf.PdfReader(tmp_path / "page.pdf").pages
    )
    assert (
        "13 September 2021" in " ".join(table.split())
        and "Gdansk" in table
        and "coast guard" in sources
    )
