"""`date`, `status` and `annotate`, with the shipped models."""

import csv
import io
import json
import os
import shutil

import pyarrow.parquet
import pytest

from temporal_fast import AD3, Annotator, EventStatus
from temporal_fast._models.location import SHIPPED
from temporal_fast.formats import Corpus, read_documents

from .conftest import TEXTS
from .running import run

COMMANDS = ["date", "status", "annotate"]


@pytest.fixture(scope="module")
def dated():
    return AD3.from_pretrained().predict(TEXTS)


@pytest.fixture(scope="module")
def annotated():
    return Annotator.from_pretrained()(TEXTS)


def csv_rows(result):
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


def test_date_gives_what_python_gives_in_input_order(make_catalogue, dated, tmp_path):
    (tmp_path / "note.txt").write_text(TEXTS[1], encoding="utf-8")
    rows = run("date", make_catalogue(), tmp_path / "note.txt", "--format", "jsonl").rows
    ids = [f"{tmp_path / 'catalogue.csv'}:{line}" for line in (2, 3, 4)]
    assert [row["id"] for row in rows] == [*ids, str(tmp_path / "note.txt")]
    for row, p in zip(rows, [*dated, dated[1]], strict=True):
        assert (row["year"], row["flags"]) == (p.year, list(p.flags))
        assert (row["interval"], row["model_range"]) == (list(p.interval), list(p.model_range))
        shares = {int(year): share for year, share in row["probabilities"].items()}
        assert shares == pytest.approx(p.probabilities, abs=1e-4)


def test_columns_pass_through_without_hiding_a_result(make_catalogue, dated):
    options = ["--id-column", "ref", "--keep-columns", "year,shelf", "--format", "csv"]
    row, p = csv_rows(run("date", make_catalogue(), *options))[2], dated[2]
    assert (row["id"], row["input_year"], row["shelf"]) == ("r2", "1902", "'=A2")
    numbers = ["year", "interval_first", "interval_last", "model_range_first", "model_range_last"]
    assert [int(row[name]) for name in numbers] == [p.year, *p.interval, *p.model_range]


def test_the_table_has_one_header_the_models_range_and_no_control_codes(tmp_path, dated):
    lines = [json.dumps({"id": f"\x1b[31m{row}", "text": "Hello."}) for row in range(40)]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    result = run("date", tmp_path / "in.jsonl")
    header, _, *rows = result.out.splitlines()
    assert len(rows) == 40 and "\x1b" not in result.out and r"\x1b[31m39" in rows[-1]
    years = "{}-{}".format(*dated[0].model_range)
    assert all(row[header.index("model range") :].startswith(years) for row in rows)
    assert "too_short" in rows[0] and result.err.count("too_short: ") == 1


def test_bounds(make_catalogue):
    bounds = ["--not-before", 2003, "--not-after", 2004, "--format", "jsonl"]
    assert {row["year"] for row in run("date", make_catalogue(), *bounds).rows} <= {2003, 2004}
    assert "2999" in run("date", make_catalogue(), "--not-before", 2999, "--on-error", "skip").error


def test_status_gives_what_python_gives(make_catalogue):
    expected = EventStatus.from_pretrained().predict(TEXTS)
    words = ["status", make_catalogue(4, {3: "The."}), "--id-column", "Ref"]
    events = [(f"r{i}", e) for i, found in enumerate(expected) for e in found]
    wanted = [[name, str(e.start), str(e.end), e.text, e.status] for name, e in events]
    assert len(wanted) >= 3

    objects = run(*words, "--format", "jsonl").rows
    found = [[o["id"], *map(str, list(e.values())[:4])] for o in objects for e in o["events"]]
    assert found == wanted and objects[3] == {"id": "r3", "events": []}

    rows = csv_rows(run(*words, "--format", "csv"))
    assert [list(row.values())[:5] for row in rows] == [*wanted, ["r3", "", "", "", ""]]
    assert float(rows[0]["p_after"]) == pytest.approx(events[0][1].probabilities["AFTER"], abs=1e-4)
    assert [line.split()[:5] for line in run(*words).out.splitlines()[2:-1]] == wanted


def test_status_takes_the_callers_spans_and_names_one_outside_the_text(tmp_path):
    lines = [json.dumps({"text": TEXTS[0], "spans": [span]}) for span in ([4, 11], [4, 999])]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    result = run("status", tmp_path / "in.jsonl", "--events-column", "spans", "--format", "jsonl")
    assert [event["text"] for event in json.loads(result.out)["events"]] == ["council"]
    assert "in.jsonl:2" in result.error


@pytest.mark.parametrize(
    ("name", "options", "layers"),
    [
        ("out.tfc", [], "text spans tags heads sentence_starts events times links"),
        ("out.conllu.gz", [], "text spans tags heads sentence_starts events times links"),
        ("out.jsonl", [], "text events"),
        ("out", ["--format", "timeml"], "text events"),
    ],
)
def test_annotations_read_back(make_catalogue, annotated, tmp_path, name, options, layers):
    result = run(
        "annotate", make_catalogue(), "--id-column", "Ref", "-o", tmp_path / name, *options
    )
    assert result.code == 0 and "3 documents" in result.err
    found = list(read_documents(tmp_path / name))
    assert [(d.id, d.year) for d in found] == [("r0", 1900), ("r1", 1901), ("r2", 1902)]
    for document, expected in zip(found, annotated, strict=True):
        if "timeml" in options:  # Its reader takes each event's status from the link to the DCT.
            document.events = [event._replace(status=None) for event in document.events]
        assert all(getattr(document, layer) == getattr(expected, layer) for layer in layers.split())
    assert sorted(os.listdir(tmp_path)) == ["catalogue.csv", name]


def test_timeml_needs_a_folder_of_its_own_for_several_documents(make_catalogue, tmp_path):
    assert run("annotate", make_catalogue(1), "--format", "timeml").out.endswith("</TimeML>\n")
    assert "name a folder" in run("annotate", make_catalogue(), "--format", "timeml").error
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("keep")
    options = ["--format", "timeml", "-o", tmp_path / "mine", "--overwrite"]
    assert "so it is kept" in run("annotate", make_catalogue(), *options).error


def test_a_corpus_appears_only_when_whole_and_resumes(make_catalogue, tmp_path):
    corpus = tmp_path / "out.tfc"
    words = ["annotate", make_catalogue(40, {35: ""}), "--id-column", "Ref", "-o", corpus]
    assert run(*words).error.endswith("csv:37: the text is empty") and not corpus.exists()
    assert "--resume" in run("date", corpus).error and "--resume" in run(*words).error
    assert run(*words, "--resume", "--on-error", "skip").code == 0
    assert [d.id for d in Corpus(corpus)] == [f"r{row}" for row in range(40) if row != 35]
    assert "already exists" in run(*words).error


def test_a_corpus_is_dated_like_its_texts(make_catalogue, dated, tmp_path):
    run("annotate", make_catalogue(), "--keep-columns", "shelf", "-o", tmp_path / "c.tfc")
    rows = run("date", tmp_path / "c.tfc", "--keep-columns", "shelf", "--format", "jsonl").rows
    assert [(row["year"], row["shelf"]) for row in rows] == [
        (p.year, f"=A{row}") for row, p in enumerate(dated)
    ]


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_records_stop_a_command_or_are_counted(tmp_path, command):
    good = json.dumps({"text": TEXTS[0]})
    (tmp_path / "in.jsonl").write_text("\n".join([good, '{"text": " "}', "{broken", good]))
    words = [command, tmp_path / "in.jsonl", "--format", "jsonl"]
    stopped, skipping = run(*words), run(*words, "--on-error", "skip")
    assert stopped.error.endswith("in.jsonl:2: the text is empty")
    assert json.loads(stopped.out)["id"].endswith(":1")
    assert [row["id"][-1] for row in skipping.rows] == ["1", "4"]
    assert skipping.err.count("warning: skipped") == 3 and "skipped 2 of 4" in skipping.err


@pytest.mark.parametrize("command", COMMANDS)
def test_empty_rows_can_keep_their_places(make_catalogue, tmp_path, command):
    words = [make_catalogue(3, {1: ""}), "--id-column", "Ref", "--keep-empty"]
    result = run(command, *words, "--format", "jsonl")
    assert [row["id"] for row in result.rows] == ["r0", "r1", "r2"] and "1 of 3" in result.err
    run("annotate", *words, "-o", tmp_path / "c.tfc")
    stopped = run(command, tmp_path / "c.tfc", "--format", "jsonl")
    assert stopped.error.endswith("c.tfc: the text of r1 is empty")


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_files_and_models_get_one_line(make_catalogue, tmp_path, command):
    (tmp_path / "empty.txt").write_text("")
    assert "no such file" in run(command, tmp_path / "missing.txt").error
    assert "empty" in run(command, tmp_path / "empty.txt").error.rpartition("empty.txt")[2]
    name = {"date": "wiki-events", "status": "status", "annotate": "annotator"}[command]
    model = shutil.copytree(SHIPPED / name, tmp_path / "model")
    os.truncate(model / "model.safetensors", 1000)
    assert "truncated" in run(command, make_catalogue(), "--model", model).error


@pytest.mark.parametrize("command", ["date", "status"])
def test_tsv_and_parquet_hold_the_rows_of_csv(make_catalogue, tmp_path, command):
    words = [command, make_catalogue(), "--id-column", "Ref", "--keep-columns", "year"]
    expected = csv_rows(run(*words, "--format", "csv"))
    for name in ("out.tsv", "out.parquet"):
        assert run(*words, "--quiet", "-o", tmp_path / name) == (0, "", "")
    with open(tmp_path / "out.tsv", encoding="utf-8", newline="") as file:
        assert list(csv.DictReader(file, dialect="excel-tab")) == expected
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet")
    cells = [["" if v is None else str(v) for v in row.values()] for row in table.to_pylist()]
    assert cells == [list(row.values()) for row in expected]
    assert table.column_names == list(expected[0])
    assert table.schema.field({"date": "year", "status": "start"}[command]).type == "int64"


def test_the_input_is_never_the_output(make_catalogue, tmp_path):
    catalogue = make_catalogue()
    assert "part of the input" in run("date", catalogue, "-o", catalogue, "--overwrite").error
    assert "part of the input" in run("date", tmp_path, "-o", tmp_path / "out.csv").error


def test_resuming_with_other_options_is_refused(make_catalogue, tmp_path):
    words = ["date", make_catalogue(20, {18: ""}), "-o", tmp_path / "out.csv"]
    assert "empty" in run(*words).error
    assert "a change in not_before" in run(*words, "--resume", "--not-before", 2000).error


def test_a_renamed_column_hides_no_other_kept_column(tmp_path):
    (tmp_path / "a.csv").write_text("year,input_year,text\n1901,1902,Rain fell.\n", "utf-8")
    options = ["--keep-columns", "year,input_year", "--format", "csv"]
    (row,) = csv_rows(run("date", tmp_path / "a.csv", *options))
    assert (row["input_input_year"], row["input_year"]) == ("1901", "1902")
