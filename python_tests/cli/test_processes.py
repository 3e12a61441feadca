"""Signals, closed pipes and torchrun, on real processes."""

import signal

import pytest

from ..training.launching import started, torchrun, wait_until
from .running import Result, run

COMMAND = ["-m", "temporal_fast"]
OPTIONS = ["--input-format", "csv", "--id-column", "Ref", "--quiet"]
# More text than the reader looks ahead, in fewer documents than end a chunk.
LONG = dict.fromkeys(range(64, 100), "The talks ended." + " " * 8000)


@pytest.mark.parametrize(
    ("command", "name", "stop", "code"),
    [("date", "out.csv", signal.SIGKILL, -9), ("annotate", "out.tfc", signal.SIGINT, 130)],
)
def test_a_stopped_job_resumes_to_the_same_bytes(
    make_catalogue, tmp_path, command, name, stop, code
):
    catalogue, output = make_catalogue(100, LONG), tmp_path / name
    assert run(command, catalogue, *OPTIONS, "-o", tmp_path / f"whole-{name}").code == 0
    with started(*COMMAND, command, "-", *OPTIONS, "-o", output) as process:
        # Standard input stays open, so the job cannot end before the signal.
        process.stdin.write(catalogue.read_bytes())
        process.stdin.flush()
        wait_until(lambda: any(tmp_path.glob("**/*.progress")), process)
        process.send_signal(stop)
        assert (process.wait(300), process.stderr.read()) == (code, b"")
    assert run(command, catalogue, *OPTIONS, "-o", output, "--resume") == (0, "", "")
    assert output.read_bytes() == (tmp_path / f"whole-{name}").read_bytes()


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
