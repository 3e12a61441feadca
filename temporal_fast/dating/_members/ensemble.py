"""The members of a dater: what each makes of a document, and how they are saved."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from ...text import Document
from .._flags import Style
from .._year_classes import YearClasses
from .calendar.member import CalendarMember
from .hashed_text import Reading
from .lexical.member import LexicalMember
from .networks import NETWORKS, Lexicon, NetworkDater
from .passages import PassagesMember

TextMember = LexicalMember | PassagesMember | CalendarMember
TEXT_MEMBERS: dict[str, Any] = {
    member.name: member for member in (LexicalMember, PassagesMember, CalendarMember)
}
"""The members that read raw text, and so need no annotator."""

_LEAST_LOG_PROBABILITY = -20.0


def baseline_types() -> Mapping[str, Any]:
    """The paper's baselines by name, imported only by those who use them."""
    from .baselines import BASELINES

    return BASELINES


class Members(torch.nn.Module):
    """A dater without its mixture. Each member scores every class on one or more channels.

    Attributes:
        own_years: For each network and baseline, the classes that it was trained on. A class that
            was added later gets the score of the nearest of those.
    """

    def __init__(
        self,
        classes: YearClasses,
        style: Style,
        text: Mapping[str, TextMember],
        networks: Mapping[str, NetworkDater] | None = None,
        baselines: Mapping[str, Any] | None = None,
        own_years: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        super().__init__()
        self.classes, self.style, self.text = classes, style, dict(text)
        self.networks: Any = torch.nn.ModuleDict(networks)
        self.baselines = dict(baselines or {})
        self.own_years = {
            name: list((own_years or {}).get(name, classes.middles.tolist()))
            for name in (*self.networks, *self.baselines)
        }
        self.names = [*self.text, *self.own_years]
        self.channels = [c for member in self.text.values() for c in member.channels]
        self.channels += self.own_years

    @property
    def needs_annotation(self) -> bool:
        """Whether any member reads tags, heads, events or links."""
        return bool(self.own_years)

    @property
    def lexicon(self) -> Lexicon | None:
        """The words and year profiles that the networks share."""
        return next((network.lexicon for network in self.networks.values()), None)

    def columns(self, name: str) -> list[int]:
        """The channels of a member, or of a part of one such as "lexical.linear"."""
        return [
            i for i, channel in enumerate(self.channels) if f"{channel}.".startswith(f"{name}.")
        ]

    def scores(
        self, readings: Sequence[Reading], documents: Sequence[Document] | None = None
    ) -> np.ndarray:
        """[N, classes, channels]. Without annotated `documents`, only the text members score."""
        scores = np.zeros((len(readings), len(self.classes), len(self.channels)), np.float32)
        for row, reading in zip(scores, readings, strict=True) if self.text else ():
            own = np.concatenate([member.scores(reading) for member in self.text.values()], axis=1)
            row[:, : own.shape[1]] = own
        if not documents:
            return scores
        arrays = self.lexicon and self.lexicon.encode(documents)
        logs = {name: network.log_probabilities(arrays) for name, network in self.networks.items()}
        logs |= {name: model.log_probabilities(documents) for name, model in self.baselines.items()}
        for name, values in logs.items():
            nearest = np.abs(np.subtract.outer(self.classes.middles, self.own_years[name])).argmin(
                1
            )
            floored = np.maximum(values[:, nearest], _LEAST_LOG_PROBABILITY)
            scores[..., self.channels.index(name)] = floored
        return scores

    def measures(self, readings: Iterable[Reading]) -> np.ndarray:
        """[N, measures] of style."""
        return np.array([self.style.measure(reading) for reading in readings])

    def export(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The settings, and the arrays under the names `PART/ARRAY`."""
        parts = {"style": self.style, **self.text, **self.networks, **self.baselines}
        if self.lexicon is not None:
            parts["lexicon"] = self.lexicon
        settings, arrays = {}, {}
        for name, part in parts.items():
            settings[name], own = part.export()
            arrays.update({f"{name}/{key}": array for key, array in own.items()})
        config = {"classes": asdict(self.classes), "members": self.names, "parts": settings}
        return {**config, "own_years": self.own_years}, arrays

    @classmethod
    def restore(cls, config: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]) -> "Members":
        """The members that `export` described."""

        def part(name: str, as_numpy: bool = False) -> tuple[Any, dict[str, Any]]:
            prefix = f"{name}/"
            return config["parts"][name], {
                key.removeprefix(prefix): tensor.numpy() if as_numpy else tensor
                for key, tensor in tensors.items()
                if key.startswith(prefix)
            }

        classes = YearClasses(**config["classes"])
        lexicon: Any = Lexicon.restore(*part("lexicon")) if "lexicon" in config["parts"] else None
        text, networks, baselines = {}, {}, {}
        for name in config["members"]:
            if name in TEXT_MEMBERS:
                text[name] = TEXT_MEMBERS[name].restore(*part(name, as_numpy=True), classes)
            elif name in NETWORKS:
                networks[name] = NetworkDater.restore(*part(name), lexicon)
            else:
                baselines[name] = baseline_types()[name].restore(*part(name))
        style = Style.restore(*part("style", as_numpy=True))
        return cls(classes, style, text, networks, baselines, config["own_years"])
