"""The page of real models, from Python and from the command line."""

import io
import re
import sys
from pathlib import Path

import pytest

from python_tests.cli.running import run
from python_tests.dating.corpus import EXAMPLES, documents, train
from temporal_fast import AD3, Annotator, EventStatus, InputError, TemporalFastWarning
from temporal_fast.cli import main
from temporal_fast.report import explain

from .pages import facts, marks, parse, sections, shown_text, texts

TESTS = Path(__file__).parents[1]
SMALL_DATER = TESTS / "dating/fixtures/dater-v1"
SMALL_STATUS = TESTS / "status/fixtures/enriched-1"
ARTICLE = EXAMPLES / "article.txt"
TEXT = "🌋 " + ARTICLE.read_text("utf-8").replace("\n", "\r\n")

pytestmark = pytest.mark.filterwarnings("ignore:.*was trained on the output of the annotator")


@pytest.fixture(scope="module")
def dater():
    return AD3.from_pretrained(SMALL_DATER, device="cpu")


@pytest.fixture(scope="module")
def status(dater):
    return EventStatus.from_pretrained("status", annotator=dater.annotator, device="cpu")


@pytest.fixture(scope="module")
def page(dater, status):
    return explain(TEXT, dater, status)


@pytest.fixture
def catalogue(tmp_path):
    path = tmp_path / "box.csv"
    path.write_text("id,date,text\n" + "".join(f"r{n},?,Row {n} was read.\n" for n in range(5)))
    return path


def command(*words):
    return run("explain", "--model", SMALL_DATER, *words)


def test_the_page_agrees_with_the_models(page, dater, status):
    tree, prediction, events = parse(page.html), dater.predict(TEXT), status.predict(TEXT)
    assert sections(tree) == [
        *("verdict", "why", "attention", "status", "timeline"),
        *("graph", "evidence", "members"),
    ]
    assert texts(tree, "//p[@class='year']") == [str(prediction.year)]
    assert len(events) > 10 and page.events == events
    assert marks(tree, "status") == [(event.text, event.status.lower()) for event in events]
    assert shown_text(tree, "attention") == shown_text(tree, "status") == TEXT.replace("\r", "")


def test_the_page_needs_nothing_else(page):
    assert not parse(page.html).xpath("//script | //link | //img | //@src | //@href")
    assert not re.search(r"url\((?!#)|@import|https?:", page.html)


def test_a_notebook_gets_the_same_page(page):
    assert parse(page._repr_html_()).xpath("//iframe/@srcdoc") == [page.html]
    assert len(repr(page)) < 200


@pytest.mark.parametrize(
    ("options", "parts"),
    [
        (
            {"preset": "paper", "members": None},
            ["attention", "status", "timeline", "graph", "members"],
        ),
        ({"members": ["svm"]}, ["status", "timeline", "graph"]),
    ],
    ids=["paper", "baseline"],
)
def test_models_without_some_member(options, parts, dater, status):
    model = train(documents(6), annotator=dater.annotator, epochs=1, **options)
    assert sections(parse(explain(TEXT, model, status).html)) == ["verdict", "why", *parts]


@pytest.mark.parametrize("text", ["Red apples", "…", "\u200b"])
def test_a_text_without_events(text, dater, status):
    tree = parse(explain(text, dater, status).html)
    assert shown_text(tree, "status") == text and "too_short" in tree.text_content()


def test_an_empty_text_is_refused(dater, status):
    with pytest.raises(InputError, match="the text is empty"):
        explain(" \n", dater, status)


def test_another_annotator_costs_only_the_statuses():
    annotator = Annotator.from_pretrained(device="cpu")
    annotator.fingerprint = "retrained"
    with pytest.warns(TemporalFastWarning, match="shows no event status"):
        page = explain(TEXT, AD3.from_pretrained(SMALL_DATER, annotator=annotator))
    assert page.events is None and "attention" in sections(parse(page.html))


def test_the_command_with_the_shipped_models(tmp_path):
    output = tmp_path / "page.html"
    assert run("explain", ARTICLE, "-o", output, "--not-after", 2015).code == 0
    tree = parse(output.read_text("utf-8"))
    dated = run("date", ARTICLE, "--not-after", 2015, "--format", "jsonl").rows[0]
    assert texts(tree, "//p[@class='year'] | //h1") == [dated["id"], str(dated["year"])]
    assert facts(tree)["You said not after"] == "2015"


def test_nothing_is_overwritten_unasked(tmp_path):
    output = tmp_path / "page.html"
    output.write_text("mine")
    assert "--overwrite" in command(ARTICLE, "-o", output).error
    assert "is part of the input" in command(output, "-o", output, "--overwrite").error
    assert command(ARTICLE, "-o", output, "--overwrite", "--status-model", tmp_path / "no").code
    assert output.read_text() == "mine"
    assert command(ARTICLE, "-o", output, "--overwrite").code == 0
    assert output.read_text("utf-8").startswith("<!DOCTYPE html>")
    assert list(tmp_path.iterdir()) == [output]


def test_a_pipe_gets_the_page_in_any_encoding():
    result = command(ARTICLE, "--status-model", SMALL_STATUS, "--domain", "news")
    assert result.out.isascii(), result.err
    assert shown_text(parse(result.out), "status") == ARTICLE.read_text("utf-8")


def test_a_terminal_gets_a_file(tmp_path, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdout", Terminal())
    assert main(["explain", str(ARTICLE), "--model", str(SMALL_DATER)]) == 0
    assert sys.stdout.getvalue() == ""
    assert "verdict" in sections(parse(Path("article.explain.html").read_text("utf-8")))


@pytest.mark.parametrize("choice", [("--id", "r3"), ("--number", 4)])
def test_one_of_several_documents(choice, catalogue):
    assert shown_text(parse(command(catalogue, *choice).out), "status") == "Row 3 was read."


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ((), "several documents; pick one with --number N or --id ID (ids: r0, r1, r2, ...)"),
        (("--id", "r9"), "no document with the id 'r9'"),
        (("--number", 6), "no document number 6; the last is 5"),
        (("--number", 1, "--not-before", 2050), "its range is 2001 to 2003, 2007"),
    ],
)
def test_a_bad_choice_gets_one_line(choice, message, catalogue):
    assert message in command(catalogue, *choice).error
