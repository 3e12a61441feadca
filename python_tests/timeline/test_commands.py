"""`timeline`, and `experiment timeline`."""

import json

import pandas
import pytest

from python_tests.cli.running import run
from temporal_fast import Document, InputError
from temporal_fast.formats import read_documents
from temporal_fast.timeline import COLUMNS

from .checks import WEDNESDAY

TEXT = "The ferry sank on Monday."
STORY = """<TimeML><DOCID>d1</DOCID>
<DCT><TIMEX3 tid="t0" value="2021-09-15" functionInDocument="CREATION_TIME"/></DCT>
<TEXT>It <EVENT eid="e1">sank</EVENT> on <TIMEX3 tid="t1" value="2021-09-13">Monday</TIMEX3>. It was
<EVENT eid="e2">built</EVENT> in <TIMEX3 tid="t2" value="1066">1990</TIMEX3>. We will
<EVENT eid="e3">dive</EVENT> next year.</TEXT>
<MAKEINSTANCE eventID="e1" eiid="ei7"/><MAKEINSTANCE eventID="e2" eiid="ei8"/>
<MAKEINSTANCE eventID="e3" eiid="ei9"/>
<TLINK eventInstanceID="ei7" relatedToTime="t0" relType="BEFORE"/>
<TLINK eventInstanceID="ei8" relatedToTime="t0" relType="AFTER"/></TimeML>"""


@pytest.fixture
def catalogue(tmp_path):
    path = tmp_path / "news.csv"
    rows = [f"a,{WEDNESDAY},{TEXT}", f'b,,"OSLO, 4 May 2001 - {TEXT}"', "c,2020,Red apples"]
    path.write_text("\n".join(["id,issue,text", *rows]))
    return path


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        ("csv", pandas.read_csv),
        ("parquet", pandas.read_parquet),
        ("jsonl", lambda path: pandas.DataFrame(map(json.loads, path.read_text().splitlines()))),
    ],
)
def test_one_row_an_event(suffix, read, catalogue, tmp_path):
    output = tmp_path / f"events.{suffix}"
    options = ("--date-column", "issue", "--keep-columns", "issue")
    assert run("timeline", catalogue, *options, "-o", output).code == 0
    frame = read(output)
    assert list(frame) == [*COLUMNS, "issue"]
    assert frame[["document", "event", "date", "written_source"]].fillna("").values.tolist() == [
        ["a", "sank", "2021-09-13", "given"],
        ["b", "sank", "2001-04-30", "stated"],
        ["c", "", "", "given"],
    ]


def test_the_table_with_one_date_for_all(catalogue):
    lines = run("timeline", catalogue, "--written", "15 September 2021").out.splitlines()
    assert (
        " ".join(lines[2].split()) == "a 0 sank BEFORE certain Monday 2021-09-13 2021-09-15 (given)"
    )
    assert "(no events)" in lines[-1]


def test_timeml_has_the_values(tmp_path):
    (tmp_path / "story.txt").write_text(TEXT)
    output = tmp_path / "story.tml"
    assert run("timeline", tmp_path / "story.txt", "--written", WEDNESDAY, "-o", output).code == 0
    (read,) = read_documents(output)
    assert (read.date, read.times[0].value) == (WEDNESDAY, "2021-09-13")


def test_bad_dates(catalogue):
    assert "'soon' is not a date" in run("timeline", catalogue, "--written", "soon").error
    both = ("--written", "2020", "--date-column", "issue")
    assert "not both" in run("timeline", catalogue, *both).error
    catalogue.write_text(f"id,issue,text\na,2020,{TEXT}\nb,soon,{TEXT}\n")
    assert "news.csv:3" in run("timeline", catalogue, "--date-column", "issue").error


def test_scores_on_a_story_worked_by_hand(tmp_path):
    (tmp_path / "d1.tml").write_text(STORY)
    pairs = ["sank built 7 8 AFTER", "sank dive 7 9 VAGUE", "built dive 8 9 EQUAL"]
    (tmp_path / "pairs.txt").write_text("".join(f"d1 {p}\n" for p in pairs).replace(" ", "\t"))

    def scores(task, *options):
        words = ("experiment", "timeline", task, tmp_path / "d1.tml", "--format", "json")
        return json.loads(run(*words, *options).out)

    assert scores("times")["value"] == {"precision": 1 / 3, "recall": 0.5, "f1": 0.4, "support": 2}
    order = scores("order", "--links", tmp_path / "pairs.txt")
    assert order["timeline"] == {"precision": 1 / 3, "recall": 0.5, "f1": 0.4, "support": 2}
    assert order["the text's order"]["f1"] == 0
    status = scores("status")["timeline"]
    assert status["accuracy"] == 0.5
    assert status["calibration error"] == pytest.approx(status["confidence"] - 0.5)


def test_factuality_scores(model):
    marks = [[3, 7, 1], [20, 24, 0], [34, 38, 1]]
    document = Document("It sank. It did not burn. We will dive.", metadata={"happened": marks})
    scores = model.evaluate([document], "factuality")
    assert scores["timeline"]["accuracy"] == scores["rules alone"]["accuracy"] == 2 / 3
    assert (scores["timeline"]["f1, did not"], scores["always happened"]["f1, did not"]) == (
        2 / 3,
        0,
    )
    with pytest.raises(InputError, match="no document has time values"):
        model.evaluate([document], "times")
