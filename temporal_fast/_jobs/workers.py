"""Sharing a job's chunks among worker processes.

On Linux they are forked once the models have run, so they share the weights and libraries. A
process that uses a GPU cannot hand it to a fork, so there each worker loads the models itself.
"""

import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from itertools import chain

import torch

from .._io.workers import Pool, WorkerLost, worker_count
from ..text import Document
from .chunks import Chunk, JobInput
from .options import JobOptions
from .outcomes import Outcome, Process, by_halves, process_documents

# Unless a number of workers is asked for, this much text is quicker done without any.
_CHARACTERS_WITHOUT_WORKERS = 100_000


def _can_fork() -> bool:
    return sys.platform == "linux" and not torch.cuda.is_initialized()


def _outcome(process: Process, skip: bool, chunk: Chunk) -> Outcome:
    return process_documents(chunk.documents, process, skip)


def _outcome_after_loss(pool: Pool[Chunk, Outcome], chunk: Chunk, skip: bool) -> Outcome:
    def attempt(documents: list[Document]) -> Outcome | str:
        outcome = pool.result_alone(replace(chunk, documents=documents))
        return outcome.cause if isinstance(outcome, WorkerLost) else outcome

    return by_halves(chunk.documents, attempt, skip)


def _from_workers(
    chunks: Iterator[Chunk], process: Process, skip: bool, size: int
) -> Iterator[tuple[Chunk, Outcome]]:
    with closing(Pool(partial(_outcome, process, skip), size, _can_fork())) as pool:
        for chunk, outcome in pool.results(chunks):
            if isinstance(outcome, WorkerLost):
                outcome = _outcome_after_loss(pool, chunk, skip)
            yield chunk, outcome


def outcomes_in_order(
    source: JobInput, process: Process, options: JobOptions
) -> Generator[tuple[Chunk, Outcome], None, None]:
    """Each chunk with its outcome. Closing the generator ends the workers."""
    size = cache(lambda: worker_count(options.workers, _can_fork()))
    opening = _CHARACTERS_WITHOUT_WORKERS if options.workers == "auto" else 0
    chunks = source.chunks()
    for chunk in chunks:
        if chunk.characters_before <= opening or size() == 1:
            yield chunk, _outcome(process, options.skips, chunk)
            continue
        if source.shortest_passed_over is not None:
            # Whatever the models load on first use is then loaded once, for all workers to share.
            process_documents([source.shortest_passed_over], process, skip=True)
        yield from _from_workers(chain([chunk], chunks), process, options.skips, size())
        return
