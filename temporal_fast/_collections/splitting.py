"""Training, validation and test sets from one catalogue."""

import hashlib
import random
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Hashable, Sequence

from .._errors import InputError, TemporalFastWarning
from ..text import Document
from .views import View


def split_documents(
    documents: Sequence[Document],
    valid: float = 0.1,
    test: float = 0.1,
    *,
    seed: int = 0,
    dated: bool = True,
) -> tuple[Sequence[Document], Sequence[Document], Sequence[Document]]:
    """A seeded split into train, valid and test, in which no `Document.group` is divided.

    Each year is shared out in about the same proportions, and keeps a group in train. Warnings
    count the undated documents, which are left out if `dated`, and the texts in several parts.

    Args:
        valid: The share of documents for validation. Any share above 0 gets at least one group.
        test: The share for testing.
    """
    if not (valid >= 0 and test >= 0 and valid + test < 1):
        raise InputError(f"the shares {valid} and {test} must be at least 0 and add up to under 1")
    members: dict[Hashable, list[int]] = defaultdict(list)
    groups_of_year: dict[int, list[list[int]]] = defaultdict(list)
    digests = {}
    for index, document in enumerate(documents):
        if dated and document.year is None:
            continue
        digests[index] = _digest(document.text)
        group = members[index if document.group is None else ("group", document.group)]
        if not group:
            groups_of_year[document.year or 0].append(group)
        group.append(index)
    if dated:
        _report_undated(len(documents) - len(digests), len(documents))
    shares = (1 - valid - test, valid, test)
    if len(members) < sum(share > 0 for share in shares):
        raise InputError(f"too few groups to split: {len(members)}, of {len(digests):,} documents")

    generator = random.Random(seed)
    parts: list[list[list[int]]] = [[], [], []]
    sizes = [0, 0, 0]
    for _, groups in sorted(groups_of_year.items()):
        generator.shuffle(groups)
        for number, group in enumerate(groups):
            total = sum(sizes) + len(group)
            owed = [
                share * total - size if share else -total
                for share, size in zip(shares, sizes, strict=True)
            ]
            # With one group a year, as in a run of annual reports, some years must be held out.
            part = 0 if number == 0 and len(groups) > 1 else owed.index(max(owed))
            parts[part].append(group)
            sizes[part] += len(group)
    for held, share in zip(parts, shares, strict=True):
        if share and not held:
            held.append(max(parts, key=len).pop())

    indices = [sorted(index for group in part for index in group) for part in parts]
    _report_duplicates([[digests[index] for index in part] for part in indices])
    return View(documents, indices[0]), View(documents, indices[1]), View(documents, indices[2])


def dated_only(documents: Sequence[Document]) -> Sequence[Document]:
    """The documents that have a year, with a warning that counts the others."""
    indices = [index for index, document in enumerate(documents) if document.year is not None]
    _report_undated(len(documents) - len(indices), len(documents))
    return View(documents, indices)


def warn_of_duplicates(*parts: Sequence[Document]) -> None:
    """Warns if a text is in more than one of the parts, case, spacing and punctuation aside."""
    _report_duplicates([[_digest(document.text) for document in part] for part in parts])


def _digest(text: str) -> bytes:
    letters = re.sub(r"\W+", "", unicodedata.normalize("NFKC", text).casefold())
    return hashlib.blake2b(letters.encode(), digest_size=12).digest() if letters else b""


def _report_undated(count: int, total: int) -> None:
    if count == total:
        raise InputError(f"none of the {total:,} documents has a date; see --date-column")
    if count:
        message = f"left out {count:,} undated of {total:,} documents"
        warnings.warn(message, TemporalFastWarning, stacklevel=3)


def _report_duplicates(parts: list[list[bytes]]) -> None:
    seen: set[bytes] = set()
    count = 0
    for digests in parts:
        count += sum(digest in seen for digest in digests)
        seen.update(filter(None, digests))
    if count:
        warnings.warn(
            f"duplicates across splits: {count:,} held-out documents repeat the text of one in"
            " another split, which flatters scores; remove them or join them with --group-column",
            TemporalFastWarning,
            stacklevel=3,
        )
