"""The text that a mail program shows of a MIME message."""

import email.errors
import email.policy
import re
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage, Message
from typing import cast

from ..._errors import InputError
from .._options import quoted
from .._sources import encodings
from .._sources.losses import Losses
from .markup import visible_text

# Headers stay plain strings: the parser of structured ones is slow, and fails on real mail.
_POLICY = email.policy.default.clone(header_factory=HeaderRegistry(use_default_map=False))
_SHOWN = ("text/plain", "text/html", "text/enriched", "text/richtext", "text/markdown")
_SEALED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_CODING = "Content-Transfer-Encoding"


def parse_message(content: bytes) -> EmailMessage:
    # Gateways pad lines, and the library then misses quoted-printable's soft line ends.
    content = re.sub(rb"=[ \t]+(?=\r?\n)", b"=", content)
    return email.message_from_bytes(content, policy=_POLICY)


def has_defect(part: Message, kind: type[email.errors.MessageDefect]) -> bool:
    return any(isinstance(defect, kind) for defect in part.defects)


def saved_page(content: bytes, place: object) -> str:
    """The HTML of a page that was saved as one MIME message."""
    try:
        for part in parse_message(content).walk():
            if part.get_content_type() == "text/html":
                return _decoded(part)
        raise InputError("it holds no page")
    except (InputError, RecursionError) as error:
        cause = error if isinstance(error, InputError) else "its parts are nested too deeply"
        raise InputError(f"{place}: is not a readable MHTML file: {cause}") from None


def shown_texts(part: EmailMessage, place: str, losses: Losses) -> list[str]:
    """The texts in order, forwarded ones included. Attachments are counted as losses.

    `EmailMessage.get_body` gives only the first part of a body that pictures divide.
    """
    kind = part.get_content_type()
    is_container = kind.startswith("multipart/") or kind == "message/rfc822"
    if kind in _SEALED:
        state = "signed in a sealed form" if part.get_param("smime-type") == "signed-data" else ""
        raise InputError(f"is {state or 'encrypted'}; save it from a mail program that can open it")
    if part.get_content_disposition() == "attachment" or not (is_container or kind in _SHOWN):
        losses.add("attachments", f"{quoted(part.get_filename() or kind)} in {place}")
        return []
    if not is_container:
        text = _decoded(part)
        text = visible_text(text, "its HTML") if kind == "text/html" else text
        return [text] if text.strip() else []
    if not part.is_multipart():
        raise InputError("its parts cannot be told apart, for their boundary is missing")
    if has_defect(part, email.errors.CloseBoundaryNotFoundDefect):
        losses.add("ends of messages that are cut short", place)
    parts = cast(list[EmailMessage], part.get_payload())
    versions = [shown_texts(inner, place, losses) for inner in parts]
    if kind != "multipart/alternative":
        return [text for texts in versions for text in texts]
    # The plain version has the writer's own lines, but may be only a notice or the first words.
    weights = [1 + (inner.get_content_type() == "text/plain") for inner in parts]
    sizes = [(_word_count(v) * weight, weight) for v, weight in zip(versions, weights, strict=True)]
    return versions[sizes.index(max(sizes))] if versions else []


def _word_count(texts: list[str]) -> int:
    return sum("://" not in word for text in texts for word in text.split())


def _decoded(part: EmailMessage) -> str:
    """`EmailMessage.get_content` would trust the declared encoding, which is often wrong."""
    if coding := re.search(r"[\w-]+", str(part.get(_CODING, ""))):
        # With a space or a comment after its name, the coding would not be undone.
        part.replace_header(_CODING, coding[0])
    data = cast(bytes, part.get_payload(decode=True))
    if has_defect(part, email.errors.InvalidBase64LengthDefect):
        raise InputError("its base64 text is truncated or damaged")
    # Mail has CRLF on the wire and LF on most disks; the same message gives the same text.
    text = encodings.decode(data, part.get_content_charset()).replace("\r\n", "\n")
    if str(part.get_param("format")).lower() == "flowed":
        deletes_space = str(part.get_param("delsp")).lower() == "yes"
        text = re.sub(r"(?m)^ ", "", text)
        text = re.sub(r"(?<!\n--) \n(?=[^>\n])", "" if deletes_space else " ", text)
    return encodings.without_padding(text)
