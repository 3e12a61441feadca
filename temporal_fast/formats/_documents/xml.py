"""Parsing markup within libxml2's limits."""

import re
from typing import TYPE_CHECKING

from ..._errors import InputError
from .._sources.files import Stream

if TYPE_CHECKING:
    from lxml.etree import _Element

_FAULTS = {
    "mismatch": "an element is closed that is not the one open",
    "entity": "an & starts no known entity; write it as &amp;",
    "premature end|empty": "it ends too early",
    "extra content": "something follows the root element",
}
_LIMITS = {
    "depth": "is nested deeper than the limit of 256 elements",
    "too long|huge text|buffer size": "has text between two tags over the limit of 10 MB",
}


def limit_reached(message: str) -> str | None:
    """The limit that a message of libxml2 is about, in our words."""
    return next((cause for sign, cause in _LIMITS.items() if re.search(sign, message, re.I)), None)


def parse_xml(stream: Stream) -> "_Element":
    """The root element of an XML file."""
    declared = re.match(r"<\?xml[^>]*encoding=[\"']([\w-]+)", stream.opening)
    root = xml_root(stream.read_text(declared[1] if declared else None), stream.file)
    for element in root.iter():
        if not isinstance(element.tag, str):
            raise InputError(f"{stream.file}:{element.sourceline}: unknown entity {element.text}")
        element.tag = element.tag.rpartition("}")[2]
    return root


def xml_root(text: str, place: object) -> "_Element":
    """Declared entities are refused, so nothing is expanded or fetched."""
    from lxml import etree

    if entity := re.search(r"<!ENTITY\s", text):
        line = text.count("\n", 0, entity.start()) + 1
        raise InputError(f"{place}:{line}: XML that declares entities is not read")
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        return etree.fromstring(re.sub(r"^(\s*)<\?xml[^>]*>", r"\1", text).encode(), parser)
    except etree.XMLSyntaxError as error:
        causes = (cause for sign, cause in _FAULTS.items() if re.search(sign, error.msg, re.I))
        fault = next(causes, f"its markup is broken at column {error.position[1]}")
        cause = limit_reached(error.msg) or f"is not well-formed XML: {fault}"
        raise InputError(f"{place}:{error.lineno}: {cause}") from None
