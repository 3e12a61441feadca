"""The values of a JSON file of any size, each with its line."""

import re
from collections.abc import Iterator
from typing import Any

from ..._errors import InputError
from .._sources.files import Stream, check_size, first_line

_MAX_DEPTH = 1000
_PIECE_SIZE = 2**16
# Python writes a missing number as NaN. Inside a string, the quote before it would be escaped.
_NOT_A_NUMBER = re.compile(r'((?<!\\)":\s*)(?:NaN|-?Infinity)(?=\s*(?:[,}]|$))')


class _Lines:
    """Hands the parser at most a line at a time, so that its place in the file is known."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._rest = ""
        self._line_has_ended = False
        self.number = 1
        self.value_size = 0

    @property
    def place(self) -> str:
        return f"{self._stream.file}:{self.number}"

    def read(self, size: int) -> bytes:
        if size == 0:
            return b""
        more = self._stream.read_line(_PIECE_SIZE)
        if more and self._line_has_ended:
            self.number += 1
        self._line_has_ended = more.endswith(("\n", "\r"))
        piece, self._rest = self._rest + more, ""
        if len(more) == _PIECE_SIZE and not self._line_has_ended:
            cut = piece.rfind(",") + 1 or len(piece)  # Not between a key and its NaN.
            piece, self._rest = piece[:cut], piece[cut:]
        self.value_size += len(piece)
        check_size(self.value_size, self.place)
        return _NOT_A_NUMBER.sub(r"\1null", piece).encode()


def json_values(stream: Stream) -> Iterator[tuple[str, Any]]:
    """The place and content of each item of a top-level array, or of each of a run of values."""
    import ijson

    # The compiled backend replaces half of a surrogate pair, and overflows on long integers.
    parser, lines = ijson.get_backend("python"), _Lines(stream)
    depth, count, previous_line, in_array = 0, 0, 0, False
    if not stream.opening:
        return
    try:
        for event, value in parser.basic_parse(lines, multiple_values=True, use_float=True):
            if depth == 0:
                if event == ("end_array" if in_array else "start_array"):
                    in_array = not in_array
                    continue
                count += 1
                # Items that share a line are told apart by their number.
                place = f"{lines.place}#{count}" if lines.number == previous_line else lines.place
                builder, previous_line = ijson.ObjectBuilder(), lines.number
            builder.event(event, value)
            if event in ("start_map", "start_array"):
                depth += 1
            elif event in ("end_map", "end_array"):
                depth -= 1
            if depth > _MAX_DEPTH:
                raise InputError(f"{lines.place}: is not valid JSON: nested too deeply")
            if depth == 0:
                yield place, builder.value
                lines.value_size = 0
    except (InputError, UnicodeError):
        raise
    except (ijson.JSONError, ValueError) as error:
        cause = re.sub(r"( at \d+| at: .*|: line .*)$", "", first_line(error))
        raise InputError(f"{lines.place}: is not valid JSON: {cause}") from None
