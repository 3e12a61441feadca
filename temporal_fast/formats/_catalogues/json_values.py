"""The values of a JSON file of any size, each with its line."""

import json
import re
from collections.abc import Iterator

from ..._errors import InputError
from .._options import quoted
from .._sources.files import Stream, check_size

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_LONGEST_TOKEN = 16


def json_error(place: str, error: Exception) -> InputError:
    if not isinstance(error, json.JSONDecodeError):
        cause = "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
    elif error.msg.startswith("Unterminated"):
        cause = "a string is never closed"
    else:
        found = error.doc[error.pos : error.pos + 80].strip().partition("\n")[0]
        cause = f"did not expect {quoted(found)}" if found else "it ends too early"
    return InputError(f"{place}: is not valid JSON: {cause}")


def json_values(stream: Stream) -> Iterator[tuple[str, object]]:
    """The place and content of each item of a top-level array, or of each of a run of values."""
    blocks, text, at = stream.blocks(), "", 0
    line, previous_line, count, in_array, has_ended = 1, 0, 0, False, False
    while True:
        start = _BETWEEN_VALUES.match(text, at).end()  # type: ignore[union-attr]
        line, at = line + text.count("\n", at, start), start
        place = f"{stream.file}:{line}"
        if text[at : at + 1] == ("]" if in_array else "["):
            in_array, at = not in_array, at + 1
            continue
        if has_ended and at == len(text) and not in_array:
            return
        try:
            value, end = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            is_cut = error.pos > len(text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
            if has_ended or not is_cut:
                line += text.count("\n", at, error.pos)
                raise json_error(f"{stream.file}:{line}", error) from None
            check_size(len(text) - at, place)
            text, at, wanted = text[at:], 0, 2 * (len(text) - at)  # Doubling keeps retries linear.
            while len(text) <= wanted and not has_ended:
                block = next(blocks, None)
                text, has_ended = text + (block or ""), block is None
            continue
        except (ValueError, RecursionError) as error:
            raise json_error(place, error) from None
        check_size(end - at, place)
        count += 1
        # Items that share a line are told apart by their number.
        yield f"{place}#{count}" if line == previous_line else place, value
        previous_line, line, at = line, line + text.count("\n", at, end), end
