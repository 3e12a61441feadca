"""Running a command so that whatever goes wrong is one line on standard error.

Start-up imports only the standard library, so that `info` works wherever torch does.
"""

import atexit
import contextlib
import functools
import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from types import FrameType

from .._errors import AlreadyTrained, TemporalFastWarning

# What a shell reports for a process ended by SIGINT and by SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_REMEMBERED_WARNINGS = 1024
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line (by default the process's own) and returns its exit status."""
    if argv is None:
        _handle_interrupts()
        _collect_garbage_rarely()
    from ._commands import UsageError, parse
    from ._messages import describe, say, with_flags

    flags: frozenset[str] = frozenset()

    # Python's own record of the warnings it has shown would grow with a job.
    @functools.lru_cache(_REMEMBERED_WARNINGS)
    def warn_once(message: str) -> None:
        say("warning", with_flags(message, flags))

    try:
        with warnings.catch_warnings(), _main_process_alone_speaking():
            warnings.showwarning = lambda message, *place, **more: warn_once(str(message))
            module, args, flags = parse(sys.argv[1:] if argv is None else argv)
            module.run(args)
        sys.stdout.flush()
    except SystemExit as request:
        return request.code if isinstance(request.code, int) else int(bool(request.code))
    except AlreadyTrained as notice:
        say("warning", with_flags(str(notice), flags))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except Exception as error:
        if os.environ.get("TEMPORAL_FAST_TRACEBACK"):
            raise
        say("error", with_flags(describe(error), flags))
        return 2 if isinstance(error, UsageError) else 1
    finally:
        _drop_unwritable_output()
    return 0


def _collect_garbage_rarely() -> None:
    """Importing torch makes many lasting objects, which Python would search time and again."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _handle_interrupts() -> None:
    # A shell starts background jobs with SIGINT ignored, and that must stay so.
    is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_default and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Leaves at once during an import, where libraries print, swallow or abort on an exception."""
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            os._exit(_INTERRUPTED)
        frame = frame.f_back
    raise KeyboardInterrupt


@contextlib.contextmanager
def _main_process_alone_speaking() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ:
        warnings.filterwarnings("always", category=TemporalFastWarning)
        yield
    else:
        warnings.filterwarnings("ignore", category=TemporalFastWarning)
        with contextlib.redirect_stdout(io.StringIO()):
            yield


def _drop_unwritable_output() -> None:
    """Keeps Python from reporting, as it exits, output that a closed pipe or full disk refused."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
