"""Processing documents together, and finding the one to blame when that fails."""

import gc
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from .._errors import InputError, is_out_of_memory
from ..text import Document

Process = Callable[[list[Document]], Iterable[Any]]


@dataclass
class Outcome:
    """Results in order, why any documents were skipped, and the error that ended the results."""

    results: list[Any] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    error: str | None = None


def by_halves(
    documents: list[Document], attempt: Callable[[list[Document]], Outcome | str], skip: bool
) -> Outcome:
    """The outcome of `attempt`. Where that gives a cause of failure, each half is tried alone."""
    found = attempt(documents) if documents else Outcome()
    if isinstance(found, Outcome):
        return found
    if len(documents) == 1:
        name = documents[0].id
        message = found if name is None or f"{name}:" in found else f"{name}: {found}"
        return Outcome(skipped=[message]) if skip else Outcome(error=message)
    middle = len(documents) // 2
    first = by_halves(documents[:middle], attempt, skip)
    if first.error is not None:
        return first
    second = by_halves(documents[middle:], attempt, skip)
    return Outcome(first.results + second.results, first.skipped + second.skipped, second.error)


def process_documents(documents: list[Document], process: Process, skip: bool) -> Outcome:
    """What `process` makes of the documents, but for any that is bad or too large for memory."""

    def attempt(part: list[Document]) -> Outcome | str:
        try:
            return Outcome(list(process(part)))
        except InputError as error:
            return str(error)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        # Only outside the handler can the failed attempt's tensors be freed.
        gc.collect()
        return f"out of memory ({len(part[0].text):,} characters)"

    return by_halves(documents, attempt, skip)
