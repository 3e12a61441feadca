"""Progress on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from ._devices import is_main_process


def progress_bar(
    iterable: Iterable[Any] | None = None,
    description: str | None = None,
    *,
    total: int | None = None,
    unit: str = "doc",
    enabled: bool = True,
    **options: Any,
) -> tqdm:
    """A tqdm bar, shown in the main process when standard error is a terminal or a notebook."""
    shown = enabled and is_main_process() and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    options = {"leave": False, "dynamic_ncols": True, **options}
    return tqdm(
        iterable, description, total, unit=unit, file=sys.stderr, disable=not shown, **options
    )


def report(line: str) -> None:
    """Writes a line to standard error without breaking a bar."""
    tqdm.write(line, file=sys.stderr)
