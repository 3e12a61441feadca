"""gzip, xz and bzip2: their suffixes, their first bytes, and how to pack and unpack them."""

import bz2
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": lambda data: gzip.compress(data, 3, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lambda data: lzma.compress(data, preset=1),
}
"""By suffix. Each format reads concatenated members as one stream, so a file may grow in chunks."""

DECOMPRESSION_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error)
"""What reading a truncated or damaged stream raises."""

_OPENER_OF_MAGIC: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_LONGEST_MAGIC = max(map(len, _OPENER_OF_MAGIC))


def without_compression_suffix(name: str) -> str:
    """`rows.csv` for `rows.csv.gz`, in any letter case; any other name as it is."""
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in COMPRESSORS else name


def decompressor_for(head: bytes) -> Callable[[IO[bytes]], IO[bytes]] | None:
    """What unpacks a stream with these first bytes, or `None` if it is not compressed."""
    for magic, opener in _OPENER_OF_MAGIC.items():
        if head.startswith(magic):
            return opener
    return None


@contextmanager
def open_decompressed(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """The bytes of a file, unpacked if it is compressed."""
    with ExitStack() as stack:
        file = stack.enter_context(open(path, "rb"))
        decompress = decompressor_for(file.peek(_LONGEST_MAGIC))
        yield stack.enter_context(decompress(file)) if decompress else file
