"""The public annotator."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any, overload

import torch

from .._errors import InputError, TemporalFastWarning
from .._inputs.documents import documents_of, is_single
from .._ragged import batched
from ..text import Document, Vocabulary, validate
from ..training import ModelFormat, choose_device
from ._network.network import Network, Sizes
from ._network.segments import Passages, read_passages
from ._predict import Encoding, Predictor, Reading
from ._stanza import StanzaParser

FORMAT = ModelFormat("annotator", version=1)
BUILTIN, STANZA = "builtin", "stanza"
_CPU_BATCH_TOKENS = 8192
_GPU_BATCH_TOKENS = 65_536
_BATCH_DOCUMENTS = 1024


class Annotator:
    """Finds tokens, sentences, tags, heads, events, times and temporal links in English text.

    Layers that a `Document` already has are kept, and the input is never changed. The annotator
    reads nothing but the text: no date, id or metadata.

    Attributes:
        parser: "builtin" or "stanza": the source of tokens, tags and heads.
        fingerprint: A short name for the weights, which annotated documents and models record.
        state_size: The width of `Encoding.states`.
        batch_tokens: How many tokens go through the network at once.
    """

    def __init__(
        self,
        predictor: Predictor,
        parser: Any = BUILTIN,
        device: str | torch.device | None = None,
        fingerprint: str | None = None,
    ) -> None:
        """Use `from_pretrained` or `train_annotator`."""
        self._predictor = predictor
        self.device = choose_device(device)
        self.fingerprint = fingerprint or FORMAT.fingerprint(*self._contents())
        self.state_size = 2 * predictor.network.sizes.hidden
        self.batch_tokens = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _GPU_BATCH_TOKENS
        if isinstance(parser, str) and parser not in (BUILTIN, STANZA):
            raise InputError(f"unknown parser {parser!r}; choose {BUILTIN} or {STANZA}")
        self.parser = BUILTIN if parser in (None, BUILTIN) else STANZA
        self._stanza = None
        if self.parser == STANZA:
            self._stanza = StanzaParser(None if parser == STANZA else parser, self.device)
        predictor.network.to(self.device).eval()

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str] | None = None,
        *,
        parser: Any = BUILTIN,
        device: str | torch.device | None = None,
    ) -> "Annotator":
        """Loads the shipped annotator, or one from a folder or a Hugging Face id.

        Args:
            source: The model; the shipped one by default.
            parser: "builtin", "stanza" for stanza's English models, or your own `stanza.Pipeline`.
            device: Where to run; a GPU if there is one, by default.
        """
        saved = FORMAT.load(source or "annotator")
        with saved.reading(), torch.random.fork_rng([]):
            vocabulary, tags = Vocabulary(saved.extras["vocabulary"]), saved.config["tags"]
            network = Network(Sizes(**saved.config["sizes"]), len(vocabulary), len(tags))
            network.load_state_dict(saved.tensors)
            predictor = Predictor(network, vocabulary, tags, saved.config["styles"])
        return cls(predictor, parser, device, saved.fingerprint)

    def save_pretrained(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the model as JSON and safetensors, whole or not at all."""
        FORMAT.save(folder, *self._contents(), half=True, overwrite=overwrite)

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        predictor = self._predictor
        sizes = asdict(predictor.network.sizes)
        config = {"sizes": sizes, "tags": predictor.tags, "styles": predictor.styles}
        return config, predictor.network.state_dict(), {"vocabulary": predictor.vocabulary.words}

    @overload
    def __call__(self, text: str | Document) -> Document: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, text: Iterable[Any]) -> list[Document]: ...

    def __call__(self, text: Any) -> Document | list[Document]:
        """Annotates a text, `Document` or `stanza.Document`; any iterable of them gives a list.

        A data frame is read by rows, and a missing cell gives an empty document.
        """
        return next(self.stream([text])) if is_single(text) else list(self.stream(text))

    def stream(self, texts: Iterable[Any]) -> Iterator[Document]:
        """Annotates texts as they come, in order, holding one batch at a time."""
        for batch in self._batches(texts, skip_annotated=True):
            unread = [(document, text) for document, text in batch if text is not None]
            results = iter(self._annotate(unread)[0] if unread else ())
            yield from (document if text is None else next(results) for document, text in batch)

    def stream_encoded(self, texts: Iterable[Any]) -> Iterator[tuple[Document, Encoding]]:
        """As `stream`, with what the frozen network made of each document in the same pass."""
        for batch in self._batches(texts, skip_annotated=False):
            documents, reading = self._annotate(batch)
            yield from zip(documents, reading.encodings(), strict=True)

    def encode(self, documents: Iterable[Document]) -> list[Encoding]:
        """The frozen network's states for each document's tokens, and scores for its events."""
        return [encoding for _, encoding in self.stream_encoded(documents)]

    def _batches(self, texts: Iterable[Any], skip_annotated: bool) -> Iterator[list[Any]]:
        """Lists of pairs of a document and its passages, or `None` if there is nothing to do."""
        documents = map(_validated, documents_of(texts))
        pairs = (
            (one, None if skip_annotated and one.is_annotated else read_passages(one))
            for one in documents
        )
        return batched(pairs, _count_tokens, self.batch_tokens, _BATCH_DOCUMENTS)

    def _annotate(
        self, batch: list[tuple[Document, Passages]], every_candidate: bool = False
    ) -> tuple[list[Document], Reading]:
        for document, text in batch:
            if not len(text) and (document.events or document.times):
                raise InputError(f"{document.id or 'document'}: has events or times but no tokens")
        given = [document for document, _ in batch]
        if self._stanza:
            batch = self._stanza.parse(batch)
        parse = any(not _is_parsed(document) for document, _ in batch)
        reading = Reading(self._predictor, [text for _, text in batch], self.batch_tokens, parse)
        filled = [reading.fill_words(document, index) for index, (document, _) in enumerate(batch)]
        links = reading.link(filled, every_candidate)
        for document, original, own_links in zip(filled, given, links, strict=True):
            document.metadata = dict(original.metadata)
            if original.links is None:
                document.links = own_links
            if not _is_parsed(original):
                document.parser = self.parser
            if not original.is_annotated:
                document.annotator = self.fingerprint
        return filled, reading

    def _label_candidates(self, document: Document) -> Document:
        """The document with a link for every pair that the network considers, for evaluation."""
        unlinked = replace(document, links=None)
        return self._annotate([(unlinked, read_passages(unlinked))], every_candidate=True)[0][0]


def warn_if_different(
    model_name: str, parser: str | None, fingerprint: str | None, documents: Iterable[Document]
) -> None:
    """Warns if documents come from another parser or annotator than a model's training text did."""
    sources = {(document.parser, document.annotator) for document in documents}
    for kind, trained, used in (
        ("parser", parser, {source[0] for source in sources}),
        ("annotator", fingerprint, {source[1] for source in sources}),
    ):
        others = sorted(name for name in used if name and name != trained)
        if trained and others:
            message = (
                f"{model_name} was trained on the output of the {kind} {trained}, and is given "
                f"that of {', '.join(others)}; its accuracy may be lower"
            )
            warnings.warn(message, TemporalFastWarning, stacklevel=2)
            return


def _count_tokens(pair: tuple[Document, Passages | None]) -> int:
    return len(pair[1] or pair[0].spans or ())


def _is_parsed(document: Document) -> bool:
    return document.tags is not None and document.heads is not None


def _validated(document: Document) -> Document:
    validate(document)
    return document
