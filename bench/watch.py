"""Runs command lines in a process of its own, and reports the time and memory that each took."""

import json
import os
import re
import select
import subprocess
import sys
import time
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.1


class Watched:
    """A process that has imported the package."""

    def __init__(self):
        self._process = psutil.Popen(
            [sys.executable, __file__],
            env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._peaks = {"peak": 0.0, "unmapped": 0.0}

    def run(self, *words):
        """The command's seconds, and the peaks so far in MiB, of the process and its workers."""
        print(json.dumps([*map(str, words), "--quiet"]), file=self._process.stdin, flush=True)
        while not select.select([self._process.stdout], [], [], SAMPLE_SECONDS)[0]:
            self._sample()
        reply = self._process.stdout.readline()
        assert reply, f"{words} failed"
        self._sample()
        return {"seconds": float(reply), **self._peaks}

    def _sample(self):
        sizes = [_mebibytes(process.pid) for process in (self._process, *self._process.children())]
        for index, (name, peak) in enumerate(self._peaks.items()):
            self._peaks[name] = max(peak, sum(size[index] for size in sizes))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.communicate()


def _mebibytes(pid):
    """A process's share of its resident pages: all of them, and those of no mapped file."""
    try:
        sizes = Path(f"/proc/{pid}/smaps_rollup").read_text()
    except OSError:  # a worker that has just ended
        return 0, 0
    fields = dict(re.findall(r"(\w+):\s+(\d+) kB", sizes))
    return [int(fields.get(name, 0)) / 1024 for name in ("Pss", "Pss_Anon")]


def _serve():
    from temporal_fast.cli import main

    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        started = time.perf_counter()
        if status := main(json.loads(line)):
            sys.exit(status)
        print(time.perf_counter() - started, file=replies, flush=True)


if __name__ == "__main__":
    _serve()
