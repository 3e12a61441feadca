"""Worker processes, each with one thread, that take a job's chunks in turn.

On Linux they are forked once the models have run, so they share the weights and libraries and start
in milliseconds. A process that uses a GPU cannot be forked, so there each worker starts afresh.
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
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from multiprocessing import connection, resource_tracker
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from ..._errors import InputError
from ...text import Document
from .chunks import Chunk, JobInput
from .options import JobOptions, WorkerCount
from .outcomes import Outcome, Process, by_halves, process_documents

# Unless a number of workers is asked for, this much text is quicker done without any.
_CHARACTERS_WITHOUT_WORKERS = 100_000
# Bounds the results that wait in memory behind a slow chunk.
_UNWRITTEN_CHUNKS_PER_WORKER = 2


def _can_fork() -> bool:
    return sys.platform == "linux" and not torch.cuda.is_initialized()


def worker_count(workers: WorkerCount) -> int:
    """For "auto", a worker for each of torch's threads, where workers are cheap to start."""
    if workers != "auto":
        return workers
    if not _can_fork() or multiprocessing.current_process().daemon:
        return 1
    return min(torch.get_num_threads(), len(os.sched_getaffinity(0)))


@dataclass
class _Reply:
    outcome: Outcome | Exception
    warnings: list[tuple[str, type[Warning]]]

    def deliver(self) -> Outcome:
        """Warns and raises here as the worker did there."""
        for message, category in self.warnings:
            warnings.warn(message, category, stacklevel=2)
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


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


def _serve(pipe: connection.Connection, process: Process, skip: bool) -> None:
    """The life of a worker. The job's own process answers Ctrl-C, and ends its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # A collection writes to every object that it visits, which would copy the shared pages.
    gc.freeze()
    torch.set_num_threads(1)
    with threadpool_limits(1), suppress(EOFError, ConnectionError):
        while True:
            documents = pipe.recv()
            outcome: Outcome | Exception
            with warnings.catch_warnings(record=True) as caught:
                try:
                    outcome = process_documents(documents, process, skip)
                except Exception as error:
                    outcome = _portable(error)
            pipe.send(_Reply(outcome, [(str(one.message), one.category) for one in caught]))


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process started in this block never sees Ctrl-C, not even while it starts."""
    if sys.platform == "win32":
        yield
        return
    if not _can_fork():
        resource_tracker.ensure_running()  # Starting it later would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Worker:
    def __init__(self, process: Process, skip: bool) -> None:
        context: Any = multiprocessing.get_context("fork" if _can_fork() else "spawn")
        self.pipe, far_end = context.Pipe()
        self.child = context.Process(target=_serve, args=(far_end, process, skip), daemon=True)
        with far_end, _interrupts_held():
            try:
                self.child.start()
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                raise InputError(
                    f"with a GPU, or outside Linux, `workers=` needs a function that can be "
                    f"pickled ({error})"
                ) from error

    def send(self, documents: list[Document]) -> None:
        with suppress(ConnectionError):  # `receive` reports a worker that has died.
            self.pipe.send(documents)

    def receive(self) -> _Reply | str:
        """The worker's reply, or what became of it."""
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.child.join()
        code = self.child.exitcode
        if code >= 0:
            # No document is to blame, and under "skip" every one would be.
            raise RuntimeError(f"a worker failed with exit status {code}")
        if code == -signal.SIGKILL:
            return "its worker was killed, most likely because the system ran out of memory"
        return f"its worker crashed ({signal.strsignal(-code)})"

    def stop(self) -> None:
        self.child.kill()
        self.child.join()
        self.pipe.close()


@dataclass
class _Assignment:
    chunk: Chunk
    reply: _Reply | str | None = None


class _Pool:
    """Starts a worker only when a chunk finds none idle."""

    def __init__(self, process: Process, skip: bool, size: int) -> None:
        self._process, self._skip, self._size = process, skip, size
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, _Assignment] = {}
        self._unwritten: deque[_Assignment] = deque()

    def outcomes(self, chunks: Iterator[Chunk]) -> Iterator[tuple[Chunk, Outcome]]:
        """In input order. The caller writes, and the next chunk is read, while workers work."""
        for chunk in chunks:
            while len(self._unwritten) >= _UNWRITTEN_CHUNKS_PER_WORKER * self._size:
                self._collect(wait=True)
                yield from self._finished()
            self._collect(wait=len(self._busy) == self._size)
            self._assign(chunk)
            yield from self._finished()
        while self._unwritten:
            self._collect(wait=True)
            yield from self._finished()

    def _assign(self, chunk: Chunk) -> None:
        worker = self._idle.pop() if self._idle else _Worker(self._process, self._skip)
        self._busy[worker] = _Assignment(chunk)
        self._unwritten.append(self._busy[worker])
        worker.send(chunk.documents)

    def _collect(self, wait: bool) -> None:
        workers = {worker.pipe: worker for worker in self._busy}
        for pipe in connection.wait(list(workers), None if wait else 0):
            worker = workers[pipe]
            reply = self._busy[worker].reply = worker.receive()
            del self._busy[worker]
            if isinstance(reply, _Reply):
                self._idle.append(worker)
            else:
                worker.stop()

    def _finished(self) -> Iterator[tuple[Chunk, Outcome]]:
        while self._unwritten and self._unwritten[0].reply is not None:
            done = self._unwritten.popleft()
            if isinstance(done.reply, _Reply):
                yield done.chunk, done.reply.deliver()
            else:
                yield done.chunk, by_halves(done.chunk.documents, self._attempt_alone, self._skip)

    def _attempt_alone(self, documents: list[Document]) -> Outcome | str:
        worker = _Worker(self._process, self._skip)
        try:
            worker.send(documents)
            reply = worker.receive()
        finally:
            worker.stop()
        return reply.deliver() if isinstance(reply, _Reply) else reply

    def stop(self) -> None:
        for worker in [*self._idle, *self._busy]:
            worker.stop()


def outcomes_in_order(
    source: JobInput, process: Process, options: JobOptions
) -> Generator[tuple[Chunk, Outcome], None, None]:
    """Each chunk with its outcome. Closing the generator ends the workers."""
    size = worker_count(options.workers)
    opening = _CHARACTERS_WITHOUT_WORKERS if options.workers == "auto" else 0
    chunks = source.chunks()
    for chunk in chunks:
        if size == 1 or chunk.characters_before <= opening:
            yield chunk, process_documents(chunk.documents, process, options.skips)
            continue
        if source.shortest_passed_over is not None:
            # Whatever the models load on first use is then loaded once, for all workers to share.
            process_documents([source.shortest_passed_over], process, skip=True)
        pool = _Pool(process, options.skips, size)
        try:
            yield from pool.outcomes(chain([chunk], chunks))
        finally:
            pool.stop()
        return
