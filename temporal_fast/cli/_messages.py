"""Errors and warnings as single lines on standard error, in the command line's own terms."""

import contextlib
import re
import sys
from collections.abc import Collection

from .._errors import InputError, is_out_of_memory
from .._io.terminal import terminal_safe
from ._commands import UsageError

_KEYWORD = re.compile(r"`(?P<name>[a-z_0-9]+)=(?P<value>[^`]*)`")
# Keywords, with or without their value, whose flag has another name.
_RENAMED = {
    "format": "--input-format",
    "allow_empty=True": "--keep-empty",
    "progress=False": "--quiet",
    "mask_datelines=False": "--keep-datelines",
}


def with_flags(message: str, flags: Collection[str]) -> str:
    """`message` with each Python keyword in backticks written as its flag, if among `flags`."""

    def as_flag(keyword: re.Match[str]) -> str:
        name, value = keyword["name"], keyword["value"]
        if (switch := _RENAMED.get(f"{name}={value}")) in flags:
            return str(switch)
        flag = _RENAMED.get(name, "--" + name.replace("_", "-"))
        if value == "False":
            flag = "--no-" + flag.removeprefix("--")
        if flag not in flags:
            return keyword[0]
        return flag if value in ("", "True", "False") else flag + " " + value.strip("\"'")

    return _KEYWORD.sub(as_flag, message)


def describe(error: Exception) -> str:
    if isinstance(error, InputError | UsageError):
        return str(error)
    if is_out_of_memory(error):
        return f"out of memory: {error}".removesuffix(": ")
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error} (TEMPORAL_FAST_TRACEBACK=1 shows where)"


def say(kind: str, message: str) -> None:
    joined = " ".join(part.strip() for part in message.strip().split("\n"))
    line = f"temporal-fast: {kind}: {terminal_safe(joined)}"
    with contextlib.suppress(OSError):
        # Only a command that has loaded tqdm can have a bar to keep whole.
        if "tqdm" in sys.modules:
            sys.modules["tqdm"].tqdm.write(line, file=sys.stderr)
        else:
            print(line, file=sys.stderr)
