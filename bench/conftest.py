"""Run with `pytest bench --benchmark-only`; add `--benchmark-json FILE` to save the results."""

import json
from pathlib import Path

import pytest
import torch

from .harness import GPU
from .harness._comparison import FEWEST_TURNS, run_comparison
from .harness._machine import BRIEF, describe, warm_allocator
from .harness._summary import machine_lines, summarise, table

_RECORDS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption(
        "--full-scale",
        action="store_true",
        help="also run test_scale.py, test_workers.py and test_long_document.py",
    )
    parser.addoption(
        "--results",
        type=Path,
        metavar="FILE",
        help="append each result to FILE as a line of JSON, as soon as it is measured",
    )


def pytest_sessionstart():
    warm_allocator()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def record(benchmark, request):
    """`record(title, measure)` runs `measure` once and reports its dict of figures."""

    def run(title, measure):
        figures = benchmark.pedantic(measure)
        _keep(request, benchmark, {"title": title, "figures": figures})
        return figures

    return run


@pytest.fixture
def compare(benchmark, request):
    def run(
        title,
        ours,
        peers=None,
        *,
        flops=None,
        bytes_moved=None,
        items=None,
        figures=None,
        tolerance=3e-2 if GPU else 2e-3,
        seconds=2.0,
        min_turns=FEWEST_TURNS,
    ):
        """Check and time contenders in turns, so that a drifting machine affects all alike.

        One that raises or disagrees fails the test, after the others are timed and recorded.

        Args:
            title: The heading in the table.
            ours: A function or `Contender`, or a dict of them; the rates are those of the first.
            peers: A dict of functions or `Contender`s, by name.
            flops: The arithmetic that one call needs, for the fraction of the machine's rate.
            bytes_moved: The least that one call reads and writes, for the fraction of bandwidth.
            items: `(count, unit)` of what one call handles, for a rate.
            figures: More figures to report, which the contenders may fill in as they run.
            tolerance: The largest difference from ours, in norm, relative to each tensor's norm.
            seconds: The time to spend on turns, if that allows more than `min_turns`.
            min_turns: Five, or more. Each contender also runs twice before the turns.
        """
        ours = ours if isinstance(ours, dict) else {"temporal_fast": ours}
        seconds = 0 if BRIEF else seconds
        rows = run_comparison(benchmark, ours, peers or {}, tolerance, seconds, min_turns)
        summary = summarise(title, rows, flops, bytes_moved, items)
        summary["figures"].update(figures or {})
        _keep(request, benchmark, summary)
        if failures := [f"{row['name']}: {row['error']}" for row in rows if "error" in row]:
            pytest.fail("; ".join(failures), pytrace=False)
        return summary

    return run


def _keep(request, benchmark, summary):
    """Shows and writes a result at once, so that a run that is cut short still gives figures."""
    benchmark.extra_info.update(summary)
    request.config.stash.setdefault(_RECORDS, []).append(summary)
    with request.getfixturevalue("capsys").disabled():
        print("", *table([summary]), sep="\n", flush=True)
    if path := request.config.getoption("--results"):
        with path.open("a", encoding="utf-8") as file:
            print(json.dumps({**summary, "machine": describe()}), file=file)


def pytest_benchmark_update_machine_info(machine_info):
    machine_info.pop("node", None)
    machine_info["temporal_fast"] = describe()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter, config):
    result = yield
    if records := config.stash.get(_RECORDS, None):
        terminalreporter.section("temporal_fast against its peers")
        for line in [*machine_lines(describe()), "", *table(records)]:
            terminalreporter.write_line(line)
    return result


@pytest.fixture(scope="session")
def full_scale(request):
    if not request.config.getoption("--full-scale"):
        pytest.skip("takes minutes; needs --full-scale")
