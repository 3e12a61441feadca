"""Running a command so that whatever goes wrong is one line on standard error."""

import contextlib
import functools
import io
import os
import sys
import warnings
from collections.abc import Sequence

from tqdm import tqdm

from .._errors import InputError, TemporalFastWarning
from .._io.terminal import terminal_safe
from ._commands import UsageError, parse

# What a shell reports for a process ended by SIGINT and by SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line (by default the process's own) and returns its exit status."""
    try:
        _run(sys.argv[1:] if argv is None else argv)
    except SystemExit as request:
        return request.code if isinstance(request.code, int) else int(bool(request.code))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except Exception as error:
        if os.environ.get("TEMPORAL_FAST_TRACEBACK"):
            raise
        _say("error", _describe(error))
        return 2 if isinstance(error, UsageError) else 1
    finally:
        _drop_unwritable_output()
    return 0


def _run(words: Sequence[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(), contextlib.ExitStack() as stack:
        # Python's own record of the warnings it has shown would grow with a job.
        warn_once = functools.lru_cache(1024)(functools.partial(_say, "warning"))
        warnings.showwarning = lambda message, *place, **more: warn_once(str(message))
        warnings.filterwarnings("always", category=TemporalFastWarning)
        if os.environ.get("RANK", "0") != "0" and "WORLD_SIZE" in os.environ:
            warnings.filterwarnings("ignore", category=TemporalFastWarning)
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        module, args = parse(words)
        module.run(args)
    sys.stdout.flush()


def _describe(error: Exception) -> str:
    if isinstance(error, InputError | UsageError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return f"out of memory: {error}".removesuffix(": ")
    return f"unexpected {type(error).__name__}: {error} (TEMPORAL_FAST_TRACEBACK=1 shows where)"


def _say(kind: str, message: str) -> None:
    line = " ".join(part.strip() for part in message.strip().split("\n"))
    with contextlib.suppress(OSError):
        tqdm.write(f"temporal-fast: {kind}: {terminal_safe(line)}", file=sys.stderr)


def _drop_unwritable_output() -> None:
    """Keeps Python from reporting, as it exits, output that a closed pipe or full disk refused."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
