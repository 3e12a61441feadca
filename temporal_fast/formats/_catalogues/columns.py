"""Which column of a catalogue holds what, and the document that a row describes."""

import datetime
import functools
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._errors import InputError
from ...text import Document
from .._options import Options, quoted
from .._sources.encodings import decode, without_padding
from .._sources.files import check_size
from .._sources.losses import Losses
from .dates import has_impossible_day, is_missing, parse_date, set_date
from .json_layers import read_layers, read_stated

# Names in an earlier tier win over those in a later one; two in one tier are unclear.
_TEXT_NAMES = ("text", "fulltext body content contents article transcript transcription ocr")
_FILE_NAMES = ("file filename filepath path textfile",)
_DATE_NAMES = ("year", "date", "published created timestamp datetime dct")
_ID_NAMES = ("id", "docid documentid identifier")
_DATE_WORD = (
    r"^(?!.*\b(scan|digiti|access|modif|updat|edited|ingest|upload|download|import|export|crawl"
    r"|retriev|archived|added|acqui|catalog|transcri|process|birth|born|death|died|due|expir))"
    r".*\b(date|year|published|created)\b"
)
"""In the name of a column that may hold the date of writing, and not that of a later handling."""
_MOST_NAMES_LISTED = 40


class ColumnError(InputError):
    """The columns are unclear. In a table that is the whole file's fault, not one row's."""


@dataclass(frozen=True)
class Columns:
    """The name of the column with each role."""

    text: str | None
    file: str | None
    date: str | None
    id: str | None
    group: str | None
    domain: str | None
    events: str | None
    stated: str | None
    kept: tuple[tuple[str, str | None], ...]

    @property
    def used(self) -> list[str]:
        roles = (self.text, self.file, self.date, self.id, self.group, self.domain, self.events)
        kept = [column for _, column in self.kept]
        return sorted({name for name in (*roles, self.stated, *kept) if name})


def fold(name: object) -> str:
    """A column's name without case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def names_content(names: Sequence[str], options: Options) -> bool:
    """Whether one of the names is that of the column of texts or of files."""
    chosen = options.text_column or options.file_column
    wanted = [fold(chosen)] if chosen else " ".join(_TEXT_NAMES + _FILE_NAMES).split()
    return any(fold(name) in wanted for name in names)


def names_label(names: Sequence[str]) -> bool:
    """Whether one of the names is a usual one for a date or an id."""
    return not set(" ".join(_DATE_NAMES + _ID_NAMES).split()).isdisjoint(map(fold, names))


@functools.lru_cache(maxsize=256)
def choose_columns(names: tuple[str, ...], options: Options, sparse: bool = False) -> Columns:
    """Gives each role its column. A `sparse` record may lack any but the text's."""

    def fail(cause: str, option: str | None) -> ColumnError:
        listing = ", ".join(map(quoted, names[:_MOST_NAMES_LISTED]))
        listing += ", ..." if len(names) > _MOST_NAMES_LISTED else ""
        advice = f"; pick one with {option}" if option else ""
        return ColumnError(f"{cause}; the columns are {listing}{advice}")

    def named(name: str, option: str | None = None, required: bool = not sparse) -> str | None:
        found = [n for n in names if n == name] or [n for n in names if fold(n) == fold(name)]
        if len(found) > 1 or (required and not found):
            raise fail(f"{len(found) or 'no'} columns are named {quoted(name)}", option)
        return found[0] if found else None

    def guess(role: str, tiers: Sequence[str], word: str = "", strict: bool = True) -> str | None:
        option = f"`{role}_column=`"
        if chosen := getattr(options, f"{role}_column"):
            return named(chosen, option, required=not sparse or role in ("text", "file"))
        candidates = [[n for n in names if fold(n) in tier.split()] for tier in tiers]
        if word:
            candidates.append([n for n in names if re.search(word, _words(n))])
        found = next(filter(None, candidates), [])
        if len(found) > 1 and strict:
            raise fail(f"the {role} column is unclear", option)
        return found[0] if len(found) == 1 else None

    text = None if options.file_column else guess("text", _TEXT_NAMES)
    file = None if text else guess("file", _FILE_NAMES)
    if not text and not file:
        text = guess("text", (), r"\b(text|body)$")
    if not text and not file:
        raise fail("the text column is unclear", "`text_column=` (or `file_column=`)")
    date = None
    if options.dates != "ignore":
        required = options.dates == "required"
        date = guess("date", _DATE_NAMES, _DATE_WORD, strict=required)
        if not date and required and not sparse:
            raise fail("the date column is unclear", "`date_column=`")
    # Several options lead to the domain and to the kept columns, so their errors name none.
    domain = named(options.domain_column) if options.domain_column else None
    domain = domain or guess("domain", ("domain",), strict=False)
    group, events = (guess(role, (role,), strict=False) for role in ("group", "events"))
    id, stated = guess("id", _ID_NAMES, strict=False), "stated" if "stated" in names else None
    kept = tuple((name, named(name)) for name in options.keep_columns)
    return Columns(text, file, date, id, group, domain, events, stated, kept)


def row_document(
    row: Mapping[Any, Any],
    columns: Columns,
    options: Options,
    place: str,
    load: Callable[[str], Document],
    losses: Losses,
) -> Document:
    """The document of one row. `load` gives that of a file that the row names."""
    try:
        stated = read_stated(_plain(row.get(columns.stated)))
        name = cell_label(row.get(columns.file))
        if name:
            named = load(name)
            text, stated = named.text, stated or named.stated
        else:
            text = without_padding(_text(row.get(columns.text)))
        check_size(len(text), "the text")
        if not options.allow_empty and not text.strip():
            raise InputError("the text is empty")
        document = Document(
            text,
            id=_exact_label(row.get(columns.id)) or name or place,
            group=cell_label(row.get(columns.group)),
            domain=cell_label(row.get(columns.domain)),
            metadata={name: _plain(row.get(column)) for name, column in columns.kept},
            stated=stated,
        )
        date = date_cell(row.get(columns.date))
        set_date(document, parse_date(date))
        if len(document.date or "") == len("YYYY-MM") and has_impossible_day(date):
            losses.add("days that their month does not have", f"{quoted(date)} at {place}")
        events = _plain(row.get(columns.events))
        # A column that is merely called "events" may hold anything.
        if events not in (None, "") and (options.events_column or _looks_like_spans(events)):
            read_layers(document, events)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except RecursionError:
        raise InputError(f"{place}: a value is nested too deeply") from None
    return document


def date_cell(value: Any) -> object:
    """A cell as `parse_date` takes it. A pandas period gives what its first and last days share."""
    if isinstance(value, bytes):
        return decode(value)
    if not hasattr(value, "asfreq") or is_missing(value):
        return value
    first, last = (value.asfreq("D", end).strftime("%Y-%m-%d") for end in "SE")
    if first[:4] != last[:4]:
        raise InputError(f"the date {quoted(value)} spans several years; give one, or none")
    return next(first[:size] for size in (10, 7, 4) if first[:size] == last[:size])


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def _looks_like_spans(value: Any) -> bool:
    written = value if isinstance(value, str) else json.dumps(value)
    return re.match(r'\s*\[\s*(\]|\[\s*-?\d|\{[^{}]*"start"\s*:\s*-?\d)', written) is not None


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, bytes):
        return decode(value)
    if isinstance(value, list) and all(isinstance(paragraph, str) for paragraph in value):
        return "\n\n".join(value)
    raise InputError(f"the text is {quoted(value)}, not a string")


def _exact_label(value: Any) -> str | None:
    """A cell as the text that it holds, spaces and all; `None` if it is blank."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # A column of integers with a gap in it is saved as floats.
    if is_missing(value):
        return None
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return text if text.strip() else None


def cell_label(value: Any) -> str | None:
    text = _exact_label(value)
    return text.strip() if text else None


def _plain(value: Any) -> Any:
    """A cell as JSON can hold it."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if is_missing(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return value.isoformat() if isinstance(value, datetime.date) else str(value)
