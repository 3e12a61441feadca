"""Compresses the large integer tables of a saved dater."""

import zlib

import numpy as np

_MAX_ITEMS = 1 << 29


def pack(values: np.ndarray, ascending: bool = False) -> np.ndarray:
    """32-bit integers as deflated bytes; `ascending` ones are stored as their differences."""
    words = values.astype("<u4")
    if ascending:
        words = np.diff(words, prepend=np.uint32(0))
    used = max(1, (int(words.max(initial=0)).bit_length() + 7) // 8)
    # Bytes of the same significance resemble each other, so they are kept together.
    planes = words.view(np.uint8).reshape(-1, 4)[:, :used].T.tobytes()
    coder = zlib.compressobj(strategy=zlib.Z_RLE)
    header = bytes([used, ascending])
    return np.frombuffer(header + coder.compress(planes) + coder.flush(), np.uint8).copy()


def unpack(packed: np.ndarray) -> np.ndarray:
    """The uint32 values that `pack` was given."""
    used, ascending = int(packed[0]), bool(packed[1])
    decoder = zlib.decompressobj()
    try:
        planes = decoder.decompress(packed[2:].tobytes(), used * _MAX_ITEMS)
    except zlib.error as error:
        raise ValueError(f"a table does not decompress: {error}") from error
    if not decoder.eof or not 1 <= used <= 4:
        raise ValueError("a table is cut short or too large")
    first, *rest = np.frombuffer(planes, np.uint8).reshape(used, len(planes) // used)
    words = first.astype(np.uint32)
    for place, plane in enumerate(rest, 1):
        words |= plane.astype(np.uint32) << np.uint32(8 * place)
    return np.cumsum(words, dtype=np.uint32) if ascending else words


def pack_signed(values: np.ndarray) -> np.ndarray:
    """As `pack`, for small integers of either sign."""
    return pack(np.where(values < 0, -2 * values - 1, 2 * values))


def unpack_signed(packed: np.ndarray) -> np.ndarray:
    """The int32 values that `pack_signed` was given."""
    words = unpack(packed).view(np.int32)
    return (words >> 1) ^ -(words & 1)
