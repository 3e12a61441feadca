"""A job destroys no file of the user's, and reads no input that changes under it."""

import io
import os
import stat
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
import torch

from temporal_fast import InputError
from temporal_fast._errors import AlreadyTrained
from temporal_fast._io.workers import worker_count
from temporal_fast._models.checkpoint import checkpoint_folder, save_checkpoint
from temporal_fast.cli import main
from temporal_fast.formats import read_documents
from temporal_fast.training import ModelFormat, write_documents

from .test_jobs import documents

FORMATS = ["jsonl", "corpus", "parquet", "timeml"]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def catalogue(path, prefix="old", rows=3000):
    lines = (f"{prefix}{n},{'Rain fell on the town. ' * 6}\n" for n in range(rows))
    Path(path).write_text("id,text\n" + "".join(lines))


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("a.txt", "a.txt"),
        ("a.txt", "hard.txt"),
        ("a.txt", "links/soft.txt"),
        ("links", "a.txt"),
        ("links", "links/new.jsonl"),
        ("links/soft.txt", "links"),
        ("names.csv", "a.txt"),
        ("-", "a.txt"),
        ("-", "names.csv"),
    ],
)
def test_an_input_is_never_the_output_under_any_name(source, output, monkeypatch):
    Path("a.txt").write_text("Rain fell.")
    Path("b.txt").write_text("Snow fell.")
    os.link("a.txt", "hard.txt")
    os.mkdir("links")
    os.symlink("../a.txt", "links/soft.txt")
    Path("names.csv").write_text("id,file\n" + "1,b.txt\n" * 100 + "2,a.txt\n")
    before = snapshot()
    with open("names.csv") as standard_input, pytest.raises(InputError, match="part of the input"):
        monkeypatch.setattr(sys, "stdin", standard_input)
        stream = read_documents(source, format="csv" if source == "-" else None)
        write_documents(stream, list, output, format="jsonl", overwrite=True)
    assert snapshot() == before


def test_a_pipe_may_overwrite_another_file(monkeypatch):
    Path("out").write_text("earlier")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"id,text\n1,Rain\n2,Snow\n")))
    write_documents(read_documents("-", format="csv"), list, "out", overwrite=True)
    assert [document.text for document in read_documents("out")] == ["Rain", "Snow"]


@pytest.mark.parametrize("source", ["in", "in/a.csv"])
@pytest.mark.parametrize("rows", [0, 3000, 3001])
def test_an_input_that_changes_is_an_error(source, rows):
    os.mkdir("in")
    catalogue("in/a.csv")
    os.utime("in/a.csv", (0, 0))

    def annotate(chunk):
        if chunk[0].id == "old16":
            catalogue("in/a.csv", "new", rows)
        return chunk

    with pytest.raises(InputError, match=r"a\.csv: changed while"):
        write_documents(read_documents(source), annotate, "out", format="jsonl")


def test_a_file_that_leaves_the_input_folder_is_an_error():
    os.mkdir("in")
    os.mkdir("in/later")
    catalogue("in/a.csv", rows=100)
    catalogue("in/later/b.csv", rows=1)

    def annotate(chunk):
        Path("in/later/b.csv").unlink(missing_ok=True)
        return chunk

    with pytest.raises(InputError, match="in: a file was removed"):
        write_documents(read_documents("in"), annotate, "out", format="jsonl")


@pytest.mark.parametrize(
    "command",
    [
        "date a.txt --model m -o m/config.json",
        "explain a.txt --status-model m -o m/config.json",
        "experiment status domains a.txt -o a.txt",
    ],
)
def test_no_command_writes_over_a_file_that_it_was_given(command, capsys):
    os.mkdir("m")
    for name in ("a.txt", "m/config.json"):
        Path(name).write_text("{}")
    before = snapshot()
    assert main([*command.split(), "--overwrite"]) == 1
    assert "part of the input" in capsys.readouterr().err and snapshot() == before


@pytest.mark.parametrize("format", FORMATS)
def test_overwriting_keeps_permissions(format):
    write_documents(documents(3), list, "out", format=format)
    paths = [Path("out"), *Path().glob("out/*")]
    for path in paths:
        path.chmod(0o700 if path.is_dir() else 0o600)
    write_documents(documents(3), list, "out", format=format, overwrite=True)
    assert {stat.S_IMODE(path.stat().st_mode) & 0o677 for path in paths} == {0o600}


@pytest.mark.filterwarnings("ignore:.*checked again")
@pytest.mark.parametrize("format", FORMATS)
def test_resuming_a_finished_job_succeeds_unless_it_is_another_job(format):
    write_documents(documents(40), list, "out", format=format, resume=True)
    before = snapshot()
    assert write_documents(documents(40), list, "out", format=format, resume=True).written == 40
    assert snapshot() == before
    with pytest.raises(InputError, match="another job's results"):
        write_documents(documents(40, d9="edited"), list, "out", format=format, resume=True)
    assert before.items() <= snapshot().items()


@pytest.mark.parametrize(
    ("format", "mine"),
    [
        ("jsonl", "out.progress"),
        ("jsonl", ".out.lock"),
        ("corpus", "out.partial"),
        ("corpus", "out.partial/records"),
        ("corpus", "out.partial/records.progress"),
        ("timeml", "out/gold.tml"),
    ],
)
def test_a_file_that_the_job_did_not_make_is_kept(format, mine):
    Path(mine).parent.mkdir(exist_ok=True)
    Path(mine).write_text("notes")
    with pytest.raises(InputError, match=r"move|kept"):
        write_documents(documents(3), list, "out", format=format, overwrite=True)
    assert snapshot() == {Path(mine): b"notes"}


def test_training_removes_only_its_own_files_and_is_not_repeated():
    os.mkdir("m.checkpoints")
    mine = [Path("m.checkpoints", name) for name in ("mine.pt", "mine.safetensors", "mine.tfc")]
    for path in mine:
        path.write_text("mine")
    with checkpoint_folder("m", resume=True) as folder:
        save_checkpoint(folder / "seed-0/net.safetensors", {}, {"step": 1})
        write_documents(documents(1), list, folder / "0123456789abcdef-annotator-builtin.tfc")
        ModelFormat("toy").save("m", {}, {"weight": torch.zeros(1)})
    assert sorted(Path("m.checkpoints").iterdir()) == mine
    with pytest.raises(AlreadyTrained), checkpoint_folder("m", resume=True):
        pass


def test_workers_respect_a_cpu_quota(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    assert worker_count("auto", can_fork=True) == 3


SPACY_PROGRAM = """
import multiprocessing, spacy, torch, temporal_fast.timeline.spacy
multiprocessing.set_start_method("fork")
torch.set_num_threads(2)
nlp = spacy.blank("en")
nlp.add_pipe("temporal_fast_timeline", config={"written": "2013-03-22"})
text = "The minister resigned on Monday. " * 100
expected = len(nlp(text).spans["events"])
assert [len(doc.spans["events"]) for doc in nlp.pipe([text] * 4, n_process=2)] == [expected] * 4
assert expected == 100 and torch.get_num_threads() == 2
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_the_spacy_component_runs_in_forks_of_a_process_that_has_used_its_threads():
    subprocess.run([sys.executable, "-c", SPACY_PROGRAM], check=True, timeout=300)
