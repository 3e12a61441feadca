"""Progress on standard error."""

import sys
import time
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from .processes import is_main_process

_SECONDS_PER_LOG_LINE = 60.0


class _LoggedBar(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.logged_at = time.monotonic()
        super().__init__(*arguments, ascii=True, **options)

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None and time.monotonic() - self.logged_at >= _SECONDS_PER_LOG_LINE:
            self.logged_at = time.monotonic()
            print(self, file=self.fp, flush=True)
        return False

    def clear(self, nolock: bool = False) -> None:
        pass


def progress_bar(
    iterable: Iterable[Any] | None = None,
    description: str | None = None,
    *,
    total: int | None = None,
    unit: str = "doc",
    enabled: bool = True,
    **options: Any,
) -> tqdm:
    """A tqdm bar in the main process. Where standard error is a log, it is a line each minute."""
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    options = {"leave": False, "dynamic_ncols": is_watched, "file": sys.stderr, **options}
    hidden = not (enabled and is_main_process())
    kind = tqdm if is_watched else _LoggedBar
    return kind(iterable, description, total, unit=unit, disable=hidden, **options)


def report(line: str) -> None:
    """Writes a line to standard error without breaking a bar."""
    tqdm.write(line, file=sys.stderr)
