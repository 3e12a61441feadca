"""The benchmarks' harness times every row, and keeps the rows that it can."""

import time
from types import SimpleNamespace

import torch

from bench.harness import Contender, _comparison
from bench.harness._summary import summarise, table


def pedantic(target, setup, rounds):
    for _ in range(rounds):
        setup()
        target()


def compared(ours, peers):
    benchmark = SimpleNamespace(pedantic=pedantic)
    ours = {"ours": Contender(ours, backend=None)}
    rows = _comparison.run_comparison(benchmark, ours, peers, 1e-3, seconds=0, min_turns=1)
    return summarise("title", rows, None, None, None)


def test_a_peer_that_disagrees_or_raises_loses_only_its_own_row():
    def slow():
        time.sleep(0.005)
        return torch.ones(3)

    peers = {"wrong": lambda: torch.zeros(3), "raises": lambda: 1 / 0}
    record = compared(slow, peers | {"right": lambda: torch.ones(3)})
    ours, wrong, raises, right = record["rows"]
    assert "away from ours" in wrong["error"] and "ZeroDivisionError" in raises["error"]
    assert ours["ratio"] < 1 and right["ratio"] == 1
    lines = list(table([record]))
    assert "slower than the best peer" in lines[2] and "FAILED" in lines[3]


def test_even_a_far_slower_peer_is_timed_five_times(monkeypatch):
    monkeypatch.setattr(_comparison, "seconds_of", lambda run: run())
    record = compared(lambda: 0.1, {"slow": Contender(lambda: 60.0, same=False)})
    assert [row["calls"] for row in record["rows"]] == [5, 5]
