"""Runs the command line in this process."""

import contextlib
import io
import json
from typing import NamedTuple

from temporal_fast.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        """Standard output read as JSON Lines."""
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def error(self):
        """The one line of a command that failed."""
        assert self.code != 0 and self.err.count("\n") == 1, self
        return self.err.removeprefix("temporal-fast: error: ").rstrip()


def run(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(word) for word in words])
    return Result(code, out.getvalue(), err.getvalue())
