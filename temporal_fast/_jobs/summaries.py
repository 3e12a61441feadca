"""Jobs whose output is made from all their results at once."""

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, Any

from .._errors import InputError
from .._io.atomic import PathLike, atomic_file
from .._io.compression import COMPRESSORS
from ..text import Document
from .options import JobOptions
from .outcomes import Process
from .output import Assembly, StreamOutput, check_single_file
from .run import JobSummary, joined, run


def write_summary(
    documents: Iterable[Document],
    process: Process,
    output: PathLike | None,
    *,
    summarise: Callable[[Iterable[str] | IO[bytes]], bytes | str],
    binary: str | None = None,
    **options: Any,
) -> JobSummary:
    """Writes what `summarise` makes of the lines that `process` gives.

    Until then a file's lines are kept in `OUTPUT.partial`, so that the job can be resumed.
    `binary` names the format if it is not text, and `options` are the fields of `JobOptions`.
    """
    if output is None:
        if binary:
            raise InputError(f"{binary} is a binary file; name it with `output=`")
        lines: list[str] = []

        def keep(results: list[str], first: bool) -> str:
            lines.extend(results)
            return ""

        def show() -> None:
            with closing(StreamOutput()) as stream:
                stream.write(str(summarise(lines)))

        return run(documents, process, None, JobOptions(**options), keep, finish=show)

    def write(path: Path, spooled: IO[bytes]) -> None:
        result = summarise(spooled)
        data = result.encode(errors="backslashreplace") if isinstance(result, str) else result
        with atomic_file(path, "wb", overwrite=True) as file:
            file.write(COMPRESSORS.get(path.suffix.lower(), bytes)(data))

    check = partial(check_single_file, kind=binary) if binary else _check_text_file
    return run(documents, process, output, JobOptions(**options), joined, Assembly(check, write))


def _check_text_file(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is a folder or a device; name a file for the results")
