"""Worker processes that apply one function to a stream of items, with replies in order.

The standard pools lose every pending item when one worker is killed, cannot say which item was to
blame, and leave their workers running when the parent is killed.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import connection, resource_tracker
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from .._errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
WorkerCount = int | Literal["auto"]

# Bounds the results that wait in memory behind a slow item.
_UNDELIVERED_PER_WORKER = 2


def check_worker_count(workers: WorkerCount) -> None:
    if workers != "auto" and not (isinstance(workers, int) and workers >= 1):
        raise InputError(f"workers must be auto or a whole number from 1, not {workers!r}")


def usable_cores() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    import joblib

    return joblib.cpu_count()


def worker_count(workers: WorkerCount, can_fork: bool) -> int:
    """For "auto", one a core where workers are cheap to start, up to torch's number of threads."""
    if workers != "auto":
        return workers
    if not can_fork or multiprocessing.current_process().daemon:
        return 1
    torch = sys.modules.get("torch")
    return usable_cores() if torch is None else min(usable_cores(), torch.get_num_threads())


class WorkerLost(NamedTuple):
    """What became of a worker that gave no reply."""

    cause: str


@dataclass
class _Reply:
    result: Any
    error: Exception | None
    warnings: list[tuple[str, type[Warning]]]

    def deliver(self) -> Any:
        """Warns and raises here as the worker did there."""
        for message, category in self.warnings:
            warnings.warn(message, category, stacklevel=2)
        if self.error is not None:
            raise self.error
        return self.result


def _portable(error: Exception) -> Exception:
    """The error as it can cross a pipe. Its traceback cannot, so it goes as a note."""
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.__notes__ = ["In a worker:\n" + "".join(traceback.format_exception(error))]
    return copy


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _serve(pipe: connection.Connection, function: Callable[[Any], Any]) -> None:
    """The life of a worker, on one thread. Its parent answers Ctrl-C, and ends it."""
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # A collection writes to every object that it visits, which would copy the shared pages.
    gc.freeze()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    with threadpool_limits(1), suppress(EOFError, ConnectionError):
        while True:
            item, result, error = pipe.recv(), None, None
            with warnings.catch_warnings(record=True) as caught:
                try:
                    result = function(item)
                except Exception as fault:
                    error = _portable(fault)
            pipe.send(_Reply(result, error, [(str(one.message), one.category) for one in caught]))


@contextmanager
def _interrupts_held(forks: bool) -> Iterator[None]:
    """A process started in this block never sees Ctrl-C, not even while it starts."""
    if sys.platform == "win32":
        yield
        return
    if not forks:
        resource_tracker.ensure_running()  # Starting it later would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Worker:
    def __init__(self, function: Callable[[Any], Any], forks: bool) -> None:
        context: Any = multiprocessing.get_context("fork" if forks else "spawn")
        self.pipe, far_end = context.Pipe()
        self.child = context.Process(target=_serve, args=(far_end, function), daemon=True)
        with far_end, _interrupts_held(forks), warnings.catch_warnings():
            # The threads are those of the numeric libraries' pools, which a worker never enters.
            warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
            try:
                self.child.start()
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                raise InputError(
                    f"with a GPU, or outside Linux, `workers=` needs a function that can be "
                    f"pickled ({error})"
                ) from error

    def send(self, item: object) -> None:
        with suppress(ConnectionError):  # `receive` reports a worker that has died.
            self.pipe.send(item)

    def receive(self) -> _Reply | WorkerLost:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.child.join()
        code = self.child.exitcode
        if code >= 0:
            # No item is to blame, and a caller that skips bad items would skip every one.
            raise RuntimeError(f"a worker failed with exit status {code}")
        if code == -signal.SIGKILL:
            return WorkerLost(
                "its worker was killed, most likely because the system ran out of memory"
            )
        return WorkerLost(f"its worker crashed ({signal.strsignal(-code)})")

    def stop(self) -> None:
        self.child.kill()
        self.child.join()
        self.pipe.close()


@dataclass
class _Assignment:
    item: Any
    reply: _Reply | WorkerLost | None = None


class Pool(Generic[Item, Result]):
    """Up to `size` workers. One starts only when an item finds none idle.

    A forked worker shares its parent's memory and starts in milliseconds. Otherwise `function` is
    pickled, and each worker starts afresh.
    """

    def __init__(self, function: Callable[[Item], Result], size: int, forks: bool) -> None:
        self._function, self._size, self._forks = function, size, forks
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, _Assignment] = {}
        self._undelivered: deque[_Assignment] = deque()

    def results(self, items: Iterable[Item]) -> Iterator[tuple[Item, Result | WorkerLost]]:
        """Each item with its result, in order. Workers go on while the caller deals with one.

        An `InputError` from `items` is raised after the results of the items before it.
        """
        pending = iter(items)
        while True:
            try:
                item = next(pending)
            except StopIteration:
                break
            except InputError:
                yield from self._down_to(0)
                raise
            yield from self._down_to(_UNDELIVERED_PER_WORKER * self._size - 1)
            self._collect(wait=len(self._busy) == self._size)
            self._assign(item)
            yield from self._finished()
        yield from self._down_to(0)

    def result_alone(self, item: Item) -> Result | WorkerLost:
        """The result from a new worker that does nothing else."""
        worker = _Worker(self._function, self._forks)
        try:
            worker.send(item)
            return _delivered(worker.receive())
        finally:
            worker.stop()

    def close(self) -> None:
        for worker in [*self._idle, *self._busy]:
            worker.stop()

    def _down_to(self, undelivered: int) -> Iterator[tuple[Item, Result | WorkerLost]]:
        while len(self._undelivered) > undelivered:
            self._collect(wait=True)
            yield from self._finished()

    def _assign(self, item: Item) -> None:
        worker = self._idle.pop() if self._idle else _Worker(self._function, self._forks)
        self._busy[worker] = _Assignment(item)
        self._undelivered.append(self._busy[worker])
        worker.send(item)

    def _collect(self, wait: bool) -> None:
        workers = {worker.pipe: worker for worker in self._busy}
        for pipe in connection.wait(list(workers), None if wait else 0):
            worker = workers[pipe]
            reply = self._busy[worker].reply = worker.receive()
            del self._busy[worker]
            if isinstance(reply, WorkerLost):
                worker.stop()
            else:
                self._idle.append(worker)

    def _finished(self) -> Iterator[tuple[Item, Result | WorkerLost]]:
        while self._undelivered and (reply := self._undelivered[0].reply) is not None:
            yield self._undelivered.popleft().item, _delivered(reply)


def _delivered(reply: _Reply | WorkerLost) -> Any:
    return reply if isinstance(reply, WorkerLost) else reply.deliver()
