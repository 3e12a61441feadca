"""Mail: one message in an EML file, and a mailbox of many."""

import codecs
import email.errors
import email.parser
import email.policy
import functools
import io
import itertools
import re
from collections.abc import Iterator
from email.message import Message

from ..._errors import InputError
from ...text import Document, StatedDate
from ...times._stated.statement import MAIL_HEADER
from .._catalogues.columns import fold
from .._catalogues.dates import parse_date, set_date, stated_date
from .._options import Options, Records, quoted
from .._sources import encodings, files
from .._sources.files import File, Stream, check_size
from .mime import has_defect, parse_message, shown_texts

_HEADER = r"[!-9;-~]+:"
_HEADER_BLOCK = re.compile(rf"(?:{_HEADER}.*\n(?:[ \t]+\S.*\n)*)+")
_SEPARATOR = r"From (?:\S*\s*$|.*\d:\d\d)"
"""The line before each message of a mailbox. A sentence that starts with "From" is not one."""
_ESCAPED_FROM = re.compile(rb">+From ")
_EMLX_LENGTH = re.compile(rb"(\d{1,10}) *\n")
"""Apple Mail writes a message's length above it, and its own notes below."""
_PGP_BLOCK = "-----BEGIN PGP MESSAGE-----"
_HEADER_IN_A_BODY = re.compile(r"^(Date|Content-Type|Content-Transfer-Encoding):", re.M | re.I)


def read_eml(stream: Stream, options: Options) -> Records:
    yield _record(message_bytes(stream), str(stream.file), stream.file, options)


def message_bytes(stream: Stream) -> bytes:
    """The one MIME message that a file holds."""
    content = bytearray()
    for line in _lines(stream):
        content += line
        check_size(len(content), stream.file)
    if length := _EMLX_LENGTH.match(content):
        content = content[length.end() : length.end() + int(length[1])]
    return bytes(content).lstrip()


def read_mbox(stream: Stream, options: Options) -> Records:
    file = stream.file
    if stream.opening and not stream.opening.startswith("From "):
        raise InputError(f'{file}:1: is not a mailbox, whose messages each follow a "From " line')
    for number, content in _messages(stream):
        place = f"{file}:{number}"
        if content is None:
            limit = f"{files.MAX_RECORD_SIZE:,} bytes"
            yield InputError(f"{place}: a message is over the limit of {limit}")
        else:
            yield _record(content, place, file, options)


def mail_format(opening: str, *, named_as_text: bool) -> str | None:
    """Whether a file opens as a "mbox" or an "eml" does."""
    opening = re.sub(r"\r\n?", "\n", opening)
    first, _, rest = opening.partition("\n")
    if re.match(_SEPARATOR, first) and len(_opening_headers(rest)) > 1:
        return "mbox"
    headers = _opening_headers(opening)
    is_encoded = "MIME-Version" in headers or "Content-Transfer-Encoding" in headers
    is_sent = "Received" in headers or "Message-ID" in headers
    is_sent = is_sent or ("@" in str(headers.get("From", "")) and "Date" in headers)
    # A memo also opens with From and Date, and offsets into a text file should count its header.
    return "eml" if is_encoded or (is_sent and not named_as_text) else None


def opening_mail_date(opening: str) -> StatedDate | None:
    """The date in the mail headers that a text opens with, if it does."""
    headers = _opening_headers(opening)
    has_sender = "@" in str(headers.get("From", ""))
    return stated_date(_header(headers, "Date"), MAIL_HEADER) if has_sender else None


def _opening_headers(opening: str) -> Message:
    block = _HEADER_BLOCK.match(opening)
    return email.parser.HeaderParser().parsestr(block[0]) if block else Message()


def _lines(stream: Stream) -> Iterator[bytes]:
    """Each part of a message names its own encoding, so lines stay bytes."""
    stream.refuse_binary()
    if stream.named_encoding or encodings.is_wide(stream.head):  # Saved again by an editor.
        lines: Iterator[bytes] = (line.encode() for line in stream.lines())
    else:
        raw = io.TextIOWrapper(stream, "latin-1", newline="")  # It changes no byte.
        read = functools.partial(raw.readline, files.MAX_RECORD_SIZE + 1)
        lines = (line.encode("latin-1") for line in iter(read, ""))
    for line in lines:
        line = line.removeprefix(codecs.BOM_UTF8)
        # Mail programs of the classic Mac OS end a line with CR alone.
        yield line[:-1] + b"\n" if line.endswith(b"\r") else line


def _messages(stream: Stream) -> Iterator[tuple[int, bytes | None]]:
    """The line and the bytes of each message, or `None` for one over the limit."""
    separator = re.compile(_SEPARATOR.encode())
    # A message that was delivered twice has its first separator, escaped, above its headers.
    header = re.compile(f"{_HEADER}|>{_SEPARATOR}".encode())
    start, size = 0, 0
    kept: list[bytes] = []

    def finished() -> bytes | None:
        if kept and kept[-1] in (b"\n", b"\r\n"):  # It belongs to the mailbox.
            kept.pop()
        return None if size > files.MAX_RECORD_SIZE else b"".join(kept)

    pairs = itertools.pairwise(itertools.chain(_lines(stream), [b""]))
    for number, (line, following) in enumerate(pairs, 1):
        is_first = not start and line.startswith(b"From ")
        if is_first or (separator.match(line) and header.match(following)):
            if start:
                yield start, finished()
            start, size = number, 0
            kept.clear()
        elif (size := size + len(line)) <= files.MAX_RECORD_SIZE:
            kept.append(line[1:] if _ESCAPED_FROM.match(line) else line)
    if start:
        yield start, finished()


def _record(content: bytes, place: str, file: File, options: Options) -> Document | InputError:
    try:
        message = parse_message(content)
        if not message.keys():
            raise InputError('has no mail headers; read it with `format="text"`')
        _refuse_broken_headers(message)
        text = "\n\n".join(shown_texts(message, place, file.losses))
        if text.lstrip().startswith(_PGP_BLOCK):
            raise InputError("is encrypted; save it from a mail program that can open it")
        written = _header(message, "Date")
        document = Document(text, id=place, stated=stated_date(written, MAIL_HEADER))
        if written and not document.stated:
            file.losses.add("Date headers that give no date", f"{quoted(written)} in {place}")
        _read_columns(message, document, options, file)
    except InputError as error:
        return InputError(f"{place}: {error}")
    except RecursionError:
        return InputError(f"{place}: its parts are nested too deeply")
    return document


def _refuse_broken_headers(message: Message) -> None:
    """The parser takes a line that is no header, and all the headers under it, for the body."""
    if has_defect(message, email.errors.MissingHeaderBodySeparatorDefect):
        opening = re.split(r"\n\r?\n", str(message.get_payload()), maxsplit=1)[0]
        if _HEADER_IN_A_BODY.search(opening):
            line = quoted(opening.splitlines()[0])
            raise InputError(f"the line {line} breaks its headers; indent it or remove it")


def _read_columns(message: Message, document: Document, options: Options, file: File) -> None:
    """Headers are a message's columns, but only where the caller names them."""
    place, date = str(document.id), None if options.dates == "ignore" else options.date_column

    def label(name: str | None) -> str | None:
        if name and not _header(message, name):
            file.losses.add(f"labels, for want of the header {quoted(name)}", place)
        return (name and _header(message, name)) or None

    document.id, document.group = label(options.id_column) or place, label(options.group_column)
    set_date(document, parse_date(label(date)))
    document.metadata = {name: _header(message, name) or None for name in options.keep_columns}


def _header(message: Message, name: str) -> str:
    """A header's value, decoded and on one line; empty if there is none."""
    value = next((value for key, value in message.raw_items() if fold(key) == fold(name)), "")
    text = encodings.decode(" ".join(value.split()).encode("utf-8", "surrogateescape"))
    return str(email.policy.default.header_factory("Subject", text))
