"""Which annotator a model uses, and the warning when its input comes from another."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import torch

from .._errors import InputError, TemporalFastWarning
from .._models.folder import read_manifest
from .._models.inputs.documents import Parser
from .._models.location import SHIPPED, resolve_model, shipped_names
from .._models.model_format import SavedModel
from ..text import Document
from ._annotator import DEFAULT_MODEL, Annotator

AnnotatorSource: TypeAlias = Annotator | str | os.PathLike[str] | None


@dataclass(frozen=True)
class AnnotatorChoice:
    """A model's annotator, checked at once and loaded only on demand.

    It is the caller's, else the copy saved with the model, else the shipped one that the model was
    trained with, else the shipped one that the model names as its fallback.

    Attributes:
        annotator: The caller's `annotator=`: an `Annotator`, or a source for `from_pretrained`.
        parser: The caller's `parser=`.
        trained_with: The fingerprint of the annotator that made the model's training input.
        saved: The folder of the copy that is saved with the model.
        fallback: The name of a shipped annotator.
    """

    annotator: AnnotatorSource = None
    parser: Parser = None
    trained_with: str | None = None
    saved: Path | None = None
    fallback: str = DEFAULT_MODEL

    def __post_init__(self) -> None:
        if isinstance(self.annotator, Annotator) and self.parser is not None:
            raise InputError(
                "give an annotator or a parser, not both: an Annotator already has its parser"
            )

    def load(self, device: str | torch.device | None = None, precision: str = "auto") -> Annotator:
        """The caller's `Annotator` as it is, or else a newly loaded one on `device`."""
        source = self._source()
        if isinstance(source, Annotator):
            return source
        parser = self.parser or "builtin"
        return Annotator.from_pretrained(source, parser=parser, device=device, precision=precision)

    @property
    def fingerprint(self) -> str:
        """The fingerprint of what `load` gives, without loading any weights."""
        source = self._source()
        if isinstance(source, Annotator):
            return source.fingerprint
        return str(read_manifest(resolve_model(source)).get("fingerprint"))

    def _source(self) -> Annotator | str | os.PathLike[str]:
        fallback = SHIPPED / Path(self.fallback).name
        return self.annotator or self.saved or _shipped_with(self.trained_with) or fallback


def version_1_fallback(saved: SavedModel) -> str:
    """For migrations: the default annotator of the release that wrote a version 1 model.

    Two releases wrote that version, and only the second wrote `lowered_on`.
    """
    return "annotator-2" if saved.lowered_on else "annotator"


def _shipped_with(fingerprint: str | None) -> Path | None:
    for name in shipped_names():
        manifest = read_manifest(SHIPPED / name)
        if manifest["kind"] == "annotator" and manifest["fingerprint"] == fingerprint:
            return SHIPPED / name
    return None


class Provenance:
    """Warns, once for each, of parsers and annotators other than those that a model trained on."""

    def __init__(self, model_name: str, parser: str | None, fingerprint: str | None) -> None:
        self.model_name = model_name
        self._trained = {"parser": parser, "annotator": fingerprint}
        self._seen: set[tuple[str | None, str | None]] = set()

    def check(self, documents: Iterable[Document]) -> None:
        for document in documents:
            self.check_source(document.parser, document.annotator)

    def check_source(self, parser: str | None, fingerprint: str | None) -> None:
        if (parser, fingerprint) in self._seen:
            return
        self._seen.add((parser, fingerprint))
        for kind, used in (("parser", parser), ("annotator", fingerprint)):
            trained = self._trained[kind]
            if trained and used and used != trained:
                message = (
                    f"{self.model_name} was trained on the output of the {kind} {trained}, and is "
                    f"given that of {used}; its accuracy may be lower"
                )
                warnings.warn(message, TemporalFastWarning, stacklevel=3)
                return
