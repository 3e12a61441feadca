"""A web page that a browser saved as one file. Its `Date:` header is only the day of saving."""

import email

from ..._errors import InputError
from .._options import Options, Records
from .._sources.files import Stream
from .._sources.office import library_errors
from .html import page_document
from .mail import decoded_text, message_bytes


def read_mhtml(stream: Stream, options: Options) -> Records:
    file, content = stream.file, message_bytes(stream)
    with library_errors(file, "MHTML"):
        parts = email.message_from_bytes(content).walk()
        page = next((part for part in parts if part.get_content_type() == "text/html"), None)
    if page is None:
        raise InputError(f"{file}: is not a readable MHTML file: it holds no page")
    try:
        markup = decoded_text(page)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    yield page_document(markup, file)
