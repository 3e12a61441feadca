"""Stanza as the source of tokens, tags and heads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from .._errors import InputError
from .._models.inputs.stanza_documents import from_stanza
from ..text import Document
from ._decoding.trees import one_root_each
from ._network.segments import SegmentedText, likely_sentence_starts, segment_text

_HOW_TO_GET_MODELS = (
    "stanza's English models are missing; get them with: "
    "python -c \"import stanza; stanza.download('en')\""
)


class StanzaParser:
    """Runs a pipeline on whole batches, a segment at a time so that no sentence is too long."""

    def __init__(self, pipeline: Any, device: torch.device) -> None:
        import stanza

        if pipeline is None:
            try:
                pipeline = stanza.Pipeline(
                    "en",
                    processors="tokenize,pos,lemma,depparse",
                    download_method=None,
                    device=str(device),
                    logging_level="ERROR",
                )
            except FileNotFoundError as error:
                raise InputError(_HOW_TO_GET_MODELS) from error
        if not isinstance(pipeline, stanza.Pipeline):
            raise InputError(
                f"parser is {type(pipeline).__name__}, not a name or a stanza.Pipeline"
            )
        if missing := sorted({"tokenize", "pos", "depparse"} - set(pipeline.processors)):
            raise InputError(f"the stanza pipeline lacks the processors {', '.join(missing)}")
        self.pipeline = pipeline

    def parse(
        self, batch: Sequence[tuple[Document, SegmentedText]]
    ) -> list[tuple[Document, SegmentedText]]:
        """Gives tokens, sentences, tags and heads to the documents that lack them."""
        results = list(batch)
        raw = [
            i for i, (document, text) in enumerate(batch) if document.spans is None and len(text)
        ]
        for index, document in zip(raw, self._tokenize([batch[i] for i in raw]), strict=True):
            results[index] = document, segment_text(document)
        unparsed = [
            index
            for index, (document, text) in enumerate(results)
            if len(text) and None in (document.tags, document.heads)
        ]
        for index, document in zip(
            unparsed, self._tag([results[i] for i in unparsed]), strict=True
        ):
            results[index] = document, segment_text(document)
        return results

    def _tokenize(self, batch: list[tuple[Document, SegmentedText]]) -> Iterator[Document]:
        import stanza

        plain = [_PlainText(text) for _, text in batch]
        inputs = [stanza.Document([], text=text.text) for text in plain]
        splitters = [name for name in ("tokenize", "mwt") if name in self.pipeline.processors]
        outputs = self.pipeline(inputs, processors=splitters) if inputs else []
        for (document, _), text, output in zip(batch, plain, outputs, strict=True):
            found = from_stanza(output)
            spans, kept = text.original_spans(np.array(found.spans, np.int64).reshape(-1, 2))
            starts = np.unique(np.searchsorted(kept, found.sentence_starts or []))
            yield replace(
                document,
                spans=list(zip(*spans.T.tolist(), strict=True)),
                sentence_starts=starts[starts < len(spans)].tolist(),
            )

    def _tag(self, batch: list[tuple[Document, SegmentedText]]) -> Iterator[Document]:
        import stanza

        breaks, sentences = [], []
        for _, text in batch:
            given = text.sentence_starts
            starts = np.union1d(
                text.starts, likely_sentence_starts(text.words) if given is None else given
            )
            breaks.append((starts, starts if given is None else given))
            sentences += [
                [
                    {"id": place, "text": word or "_"}
                    for place, word in enumerate(text.words[a:b], 1)
                ]
                for a, b in pairwise([*starts, len(text)])
            ]
        if not sentences:
            return
        taggers = [
            name for name in ("pos", "lemma", "depparse") if name in self.pipeline.processors
        ]
        parsed = self.pipeline(stanza.Document(sentences), processors=taggers)
        remaining = parsed.iter_words()
        for (document, text), (pieces, starts) in zip(batch, breaks, strict=True):
            words = [next(remaining) for _ in range(len(text))]
            heads = np.array([word.head or word.id for word in words]) - 1
            heads += np.repeat(pieces, np.diff(pieces, append=len(text)))
            yield replace(
                document,
                sentence_starts=starts.tolist(),
                tags=document.tags or [word.xpos or word.upos for word in words],
                heads=document.heads or one_root_each(heads, starts).tolist(),
            )


class _PlainText:
    """A text as a clean file would hold it, so that typography cannot sway stanza either."""

    def __init__(self, text: SegmentedText) -> None:
        self.spans = text.spans
        gaps = np.where(text.spans[:, 0] > np.roll(text.spans[:, 1], 1), " ", "").astype(object)
        gaps[text.starts[1:]] = "\n\n"
        self.text = "".join(map(str.__add__, gaps, text.words))
        self.lengths = np.fromiter(map(len, text.words), np.int64)
        self.ends = np.cumsum(self.lengths + np.fromiter(map(len, gaps), np.int64))

    def original_spans(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The caller's offsets for spans of the plain text, and the indices of those that have any.

        A span has none if it is the second part of one character, such as an ellipsis.
        """
        first = np.searchsorted(self.ends, spans[:, 0], side="right")
        tokens = np.column_stack([first, np.searchsorted(self.ends, spans[:, 1])])
        within = spans - (self.ends - self.lengths)[tokens]
        starts, ends = self.spans[tokens, 0], self.spans[tokens, 1]
        mapped = np.where(
            within >= self.lengths[tokens], ends, (starts + within).clip(starts, ends)
        )
        kept = np.flatnonzero(mapped[:, 0] < mapped[:, 1])
        return mapped[kept], kept
