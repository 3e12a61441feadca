"""What the caller says about the input, and what every reader gives back."""

from collections.abc import Iterator
from dataclasses import dataclass

from .._errors import InputError
from ..text import Document

Records = Iterator[Document | InputError]
"""A reader yields the error of a record that it can read past, and raises any other."""


@dataclass(frozen=True)
class Options:
    """The arguments of `read_documents` that readers need."""

    text_column: str | None = None
    file_column: str | None = None
    date_column: str | None = None
    id_column: str | None = None
    group_column: str | None = None
    domain_column: str | None = None
    events_column: str | None = None
    keep_columns: tuple[str, ...] = ()
    dates: str = "optional"
    allow_empty: bool = True
    sheet: str | None = None
    only_paths: bool = False
    """Whether a row gives, as its text, only the path of the file that it names."""


def quoted(value: object) -> str:
    """A value from a file, short and on one line, for a message."""
    text = str(value)
    return repr(text if len(text) <= 40 else f"{text[:37]}...")
