"""Parsing XML within limits."""

import re
from typing import Any

from .._errors import InputError
from ._files import Stream

MAX_XML_DEPTH = 256
"""The depth at which libxml2 stops."""


def parse_xml(stream: Stream) -> Any:
    """The root element. Declared entities are refused, so nothing is expanded or fetched."""
    from lxml import etree

    file = stream.file
    declared = re.match(r"<\?xml[^>]*encoding=[\"']((?:iso|windows)-[\d-]+)", stream.opening, re.I)
    if declared and stream.encoding == "utf-8" and not file.encoding:
        stream.encoding = declared[1]
    try:
        text = stream.read_text()
    except LookupError:
        raise InputError(f"{file}:1: unknown encoding {stream.encoding}") from None
    if entity := re.search(r"<!ENTITY\s", text):
        line = text.count("\n", 0, entity.start()) + 1
        raise InputError(f"{file}:{line}: XML that declares entities is not read")
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(re.sub(r"^(\s*)<\?xml[^>]*>", r"\1", text).encode(), parser)
    except etree.XMLSyntaxError as error:
        cause = f"is not well-formed XML: {error.msg.splitlines()[0]}"
        if "depth" in error.msg:
            cause = f"XML is nested deeper than the limit of {MAX_XML_DEPTH}"
        raise InputError(f"{file}:{error.lineno}: {cause}") from None
    for element in root.iter():
        if not isinstance(element.tag, str):
            raise InputError(f"{file}:{element.sourceline}: unknown entity {element.text}")
        if element.tag.startswith("{"):
            element.tag = element.tag.partition("}")[2]
    return root
