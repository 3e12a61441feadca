"""Signals, closed pipes, workers and torchrun, on real processes."""

import os
import signal
import sys
from pathlib import Path

import pytest

from ..training.launching import python, started, torchrun, wait_until
from .running import Result, run

pytestmark = pytest.mark.slow

COMMAND = ["-m", "temporal_fast"]
OPTIONS = ["--input-format", "csv", "--id-column", "Ref", "--quiet"]
# More text than the reader looks ahead, in fewer documents than end a chunk.
LONG = dict.fromkeys(range(64, 100), "The talks ended." + " " * 8000)


def children(process):
    listing = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return [int(pid) for pid in listing.read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
@pytest.mark.parametrize(
    ("command", "name", "stop", "code"),
    [("date", "out.csv", signal.SIGKILL, -9), ("annotate", "out.tfc", signal.SIGINT, 130)],
)
def test_a_stopped_job_leaves_no_worker_and_resumes_to_the_same_bytes(
    make_catalogue, tmp_path, command, name, stop, code
):
    catalogue, output = make_catalogue(100, LONG), tmp_path / name
    options = [*OPTIONS, "--workers", 2]
    # In a process like the stopped one: this one has more threads, whose sums round differently.
    whole = python(*COMMAND, command, catalogue, *options, "-o", tmp_path / f"whole-{name}")
    assert whole.returncode == 0
    with started(*COMMAND, command, "-", *options, "-o", output) as process:
        # Standard input stays open, so the job cannot end before the signal.
        process.stdin.write(catalogue.read_bytes())
        process.stdin.flush()
        wait_until(lambda: any(tmp_path.glob("**/*.progress")) and children(process), process)
        workers = children(process)
        if stop == signal.SIGINT:
            for worker in workers:  # A terminal sends Ctrl-C to them too.
                os.kill(worker, stop)
        process.send_signal(stop)
        # The workers hold standard error open, so reading it waits for them.
        assert (process.wait(300), process.stderr.read()) == (code, b"")
    assert run(command, catalogue, *options, "-o", output, "--resume") == (0, "", "")
    assert output.read_bytes() == (tmp_path / f"whole-{name}").read_bytes()
    assert not any(map(is_running, workers))


@pytest.mark.parametrize("module", ["argparse", "torch"])
def test_an_interrupt_at_start_up_is_quiet(module):
    script = f"""
import signal, sys, traceback

class Interrupting:
    def find_spec(self, name, *place):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:  # As the import of a compiled module can.
                traceback.print_exc()

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupting())
from temporal_fast.cli import main
sys.exit(main())
"""
    result = python("-c", script, "date", "examples/article.txt")
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "")


def test_a_worker_that_is_not_forked_loads_the_models_itself(make_catalogue, monkeypatch):
    words = ["annotate", make_catalogue(20), *OPTIONS]
    expected = run(*words, "--workers", 1)
    monkeypatch.setattr("temporal_fast._jobs.workers._can_fork", lambda: False)
    assert run(*words, "--workers", 2) == expected and expected.out.count("# newdoc") == 20


def test_a_closed_pipe_ends_a_command_quietly(make_catalogue):
    with started(*COMMAND, "annotate", make_catalogue(2000)) as process:
        assert process.stdout.readline().startswith(b"# newdoc")
        process.stdout.close()
        assert (process.wait(300), process.stderr.read()) == (141, b"")


def test_two_processes_print_what_one_does(make_catalogue):
    words = ["date", make_catalogue(70), *OPTIONS, "--format", "jsonl", "--device", "cpu"]
    result, expected = torchrun("temporal_fast", *words), run(*words).rows
    found = Result(result.returncode, result.stdout, result.stderr).rows
    assert [row["id"] for row in found] == [f"r{row}" for row in range(70)]
    for row, alone in zip(found, expected, strict=True):
        assert row["probabilities"] == pytest.approx(alone["probabilities"], abs=1e-4)
