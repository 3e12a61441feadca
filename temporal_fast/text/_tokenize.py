"""Tokens with exact offsets, by spaCy's English rules applied once per distinct chunk."""

import re
import struct
from functools import cached_property
from itertools import chain, islice, starmap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._errors import InputError
from ._calendar import LIKELY_YEAR
from ._typography import PLAIN_CHARACTERS, combining_marks
from ._words import normalize

if TYPE_CHECKING:
    from spacy.tokenizer import Tokenizer

MAX_TOKENS = 1_000_000
"""The most tokens that one document may have."""
MAX_CHARACTERS = 50_000_000
_TOO_LONG = f"more than {MAX_TOKENS:,} tokens; split it into several documents"

# spaCy's rules are quadratic in a chunk's length, so longer chunks get one linear pattern.
_MAX_CHUNK = 64
_ADDRESS = r"(?:https?://|www\.)[^\"<>()\[\]]{0,2000}[\w/]"
_CACHED_CHUNKS = 50_000
_BLOCK = 20_000
_SPAN = struct.Struct("qq")
# Whole tokens in the treebanks, which spaCy would break up or leave inside a word: bracket escapes,
# dashes, runs of marks, telephone numbers, and brackets or quotes with no space on either side.
_SET_APART = re.compile(
    r"""-[LR][RSC]B-|--+|[!?][!?.]+|\.[!?][!?.]*|([*=$<>+~#])\1+|(?<![^\W_])__+(?![^\W_])"""
    r"""|(?<![\d-])(?:\d{3}-){1,2}\d{4}(?![\d-])|(?<=[\w.,)])["()](?=[\w<(])"""
)
# A word, perhaps hyphenated, with the usual marks around it: nearly every chunk of prose.
_COMMON_CHUNK = re.compile(
    r"""["(]?[A-Za-z]+[a-z]{2}(?:-[A-Za-z]+[a-z]{2})?(?:'s|[,.?]"?|[;:"]|\)[,.]?)?"""
)
_COMMON_TOKEN = re.compile(r"[A-Za-z]+|'s|.")
_IS_SPACE = np.array([chr(code).isspace() for code in range(0x3002)])
# Special cases of spaCy's that the treebanks do not share, such as "id" for "I'd".
_NOT_SPECIAL = {"id", "wed", "and/or", "):"}


class Tokens(NamedTuple):
    """The int64 `[n, 2]` character spans of a text's tokens, and their normalised forms."""

    spans: np.ndarray
    words: list[str]


def _english_rules() -> "Tokenizer":
    from spacy.lang.en import English
    from spacy.tokenizer import Tokenizer
    from spacy.util import compile_infix_regex, compile_prefix_regex, compile_suffix_regex
    from spacy.vocab import Vocab

    english: Any = English.Defaults
    # Ours: treebank quotes, a hyphen left at the end of a wrapped line, and years next to a dash,
    # slash or comma, which must stay visible as years.
    prefixes = ["``", "''", *english.prefixes]
    suffixes = ["''", r"(?<=[^\W_])-", r"(?<=\d[A-Z])\.", *english.suffixes]
    infixes = [
        r"(?<=[A-Za-z]\.)-(?=\w)",
        rf"(?<=[^\W\d_])-(?={LIKELY_YEAR}(?!\d))",
        rf"(?<=^{LIKELY_YEAR})/(?=\d)",
        rf"(?<=\d),(?={LIKELY_YEAR}(?!\d))",
        *english.infixes,
    ]
    rules = english.tokenizer_exceptions
    return Tokenizer(
        Vocab(),
        rules={chunk: rules[chunk] for chunk in rules if chunk.lower() not in _NOT_SPECIAL},
        prefix_search=compile_prefix_regex(prefixes).search,
        suffix_search=compile_suffix_regex(suffixes).search,
        infix_finditer=compile_infix_regex(infixes).finditer,
        url_match=english.url_match,
    )


class _Chunks(dict[str, tuple[tuple[str, ...], bytes]]):
    """Maps a chunk without spaces to its words and their packed int64 offsets within it."""

    @cached_property
    def rules(self) -> "Tokenizer":
        return _english_rules()

    @cached_property
    def special_words(self) -> frozenset[str]:
        """The runs of letters in spaCy's special cases, such as "Gov" of "Gov."."""
        return frozenset(re.findall("[A-Za-z]{3,}", " ".join(self.rules.rules)))

    def __missing__(self, chunk: str) -> tuple[tuple[str, ...], bytes]:
        if len(self) >= _CACHED_CHUNKS:
            # spaCy keeps every string it has seen, so its tokenizer goes with the cache.
            self.clear()
            vars(self).pop("rules", None)
        is_ascii = chunk.isascii()
        if is_ascii and chunk.isalpha() and chunk not in self.rules.rules:
            entry: tuple[tuple[str, ...], bytes] = (chunk,), _SPAN.pack(0, len(chunk))
        else:
            is_plain = is_ascii and chunk.isprintable()
            spans = self._split(chunk) if is_plain else self._split_typeset(chunk)
            words = tuple([normalize(chunk[start:end]) for start, end in spans])
            entry = words, b"".join(starmap(_SPAN.pack, spans))
        if len(chunk) <= _MAX_CHUNK:
            self[chunk] = entry
        return entry

    def _split(self, chunk: str) -> list[tuple[int, int]]:
        if len(chunk) > _MAX_CHUNK:
            marks = "" if chunk.isascii() else combining_marks()
            matches = re.finditer(rf"{_ADDRESS}|[\w{marks}]+|(\W)\1*", chunk)
            return [match.span() for match in islice(matches, MAX_TOKENS + 1)]
        if _COMMON_CHUNK.fullmatch(chunk):
            tokens = list(_COMMON_TOKEN.finditer(chunk))
            if self.special_words.isdisjoint(map(re.Match.group, tokens)):
                return list(map(re.Match.span, tokens))
        return self._split_by_rules(chunk)

    def _split_by_rules(self, chunk: str) -> list[tuple[int, int]]:
        spans, position = [], 0
        for match in _SET_APART.finditer(chunk):
            spans += [*self._apply_rules(chunk[position : match.start()], position), match.span()]
            position = match.end()
        return spans + self._apply_rules(chunk[position:], position)

    def _apply_rules(self, piece: str, offset: int) -> list[tuple[int, int]]:
        if not piece:
            return []
        rules = self.rules
        if piece.isalpha() and piece not in rules.rules:
            return [(offset, offset + len(piece))]
        return [(offset + token.idx, offset + token.idx + len(token)) for token in rules(piece)]

    def _split_typeset(self, chunk: str) -> list[tuple[int, int]]:
        """Splits the plain spelling of `chunk`, and maps the offsets back."""
        plain = [PLAIN_CHARACTERS.get(character, character) for character in chunk]
        origins = [index for index, spelling in enumerate(plain) for _ in spelling]
        spans: list[tuple[int, int]] = []
        for first, last in self._split("".join(plain).encode(errors="replace").decode()):
            start, end = max(origins[first], spans[-1][1] if spans else 0), origins[last - 1] + 1
            if start < end:
                spans.append((start, end))
        return spans


_chunks = _Chunks()


def tokenize(text: str) -> Tokens:
    """Splits `text` into tokens. The kind and amount of white space between them never matters."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"more than {MAX_CHARACTERS:,} characters; split it into several documents"
        )
    chunks = text.split(maxsplit=MAX_TOKENS)
    if len(chunks) > MAX_TOKENS:
        raise InputError(_TOO_LONG)
    words: list[str] = []
    counts: list[int] = []
    packed: list[bytes] = []
    for start in range(0, len(chunks), _BLOCK):
        entries = map(_chunks.__getitem__, chunks[start : start + _BLOCK])
        chunk_words, chunk_offsets = zip(*entries, strict=True)
        words.extend(chain.from_iterable(chunk_words))
        counts.extend(map(len, chunk_words))
        packed.extend(chunk_offsets)
        if len(words) > MAX_TOKENS:
            raise InputError(_TOO_LONG)
    codes = np.frombuffer(f" {text}".encode("utf-32-le", "surrogatepass"), np.uint32)
    is_space = _IS_SPACE.take(codes, mode="clip")
    chunk_starts = np.flatnonzero(is_space[:-1] & ~is_space[1:])
    within = np.frombuffer(b"".join(packed), np.int64).reshape(-1, 2)
    return Tokens(within + np.repeat(chunk_starts, counts)[:, None], words)
