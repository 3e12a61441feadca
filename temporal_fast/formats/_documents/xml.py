"""Parsing markup within libxml2's limits."""

import re
from typing import Any

from ..._errors import InputError
from .._sources.files import Stream

_LIMITS = {
    "depth": "is nested deeper than the limit of 256 elements",
    "too long|huge text|buffer size": "has text between two tags over the limit of 10 MB",
}


def limit_reached(message: str) -> str | None:
    """The limit that a message of libxml2 is about, in our words."""
    return next((cause for sign, cause in _LIMITS.items() if re.search(sign, message, re.I)), None)


def parse_xml(stream: Stream) -> Any:
    """The root element. Declared entities are refused, so nothing is expanded or fetched."""
    from lxml import etree

    file = stream.file
    declared = re.match(r"<\?xml[^>]*encoding=[\"']([\w-]+)", stream.opening)
    text = stream.read_text(declared[1] if declared else None)
    if entity := re.search(r"<!ENTITY\s", text):
        line = text.count("\n", 0, entity.start()) + 1
        raise InputError(f"{file}:{line}: XML that declares entities is not read")
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(re.sub(r"^(\s*)<\?xml[^>]*>", r"\1", text).encode(), parser)
    except etree.XMLSyntaxError as error:
        cause = limit_reached(error.msg) or f"is not well-formed XML: {error.msg.splitlines()[0]}"
        raise InputError(f"{file}:{error.lineno}: {cause}") from None
    for element in root.iter():
        if not isinstance(element.tag, str):
            raise InputError(f"{file}:{element.sourceline}: unknown entity {element.text}")
        if element.tag.startswith("{"):
            element.tag = element.tag.partition("}")[2]
    return root
