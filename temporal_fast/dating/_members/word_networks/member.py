"""What the networks over hashed words share as members of a dater."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...._errors import InputError
from ...._models.precision import Precision
from ...._models.seeding import seeded
from ....training import fit
from ..._year_classes import YearClasses
from ..hashed_text import HashedText
from ..networks.config import NetworkConfig
from ..protocol import Member, MemberInput, MemberTask

Network = TypeVar("Network", bound=torch.nn.Module)


class WordNetworkMember(Member):
    """A network that scores a batch of hashed texts."""

    network: torch.nn.Module
    classes: YearClasses
    precision = Precision()

    @abstractmethod
    def _scores(self, network: Any, texts: Sequence[HashedText]) -> Tensor:
        """`scores` on the device, by the network or its copy in another precision."""

    @property
    def class_years(self) -> np.ndarray:
        return self.classes.middles

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def scores(self, batch: MemberInput) -> Tensor:
        """Has gradients if the network is in training mode and they are enabled."""
        if self.network.training and torch.is_grad_enabled():
            return self._scores(self.network, batch.texts).float().cpu()
        with self.precision.predicting(self.network, self.device) as network:
            return self._scores(network, batch.texts).float().cpu()

    def _fit(
        self,
        task: MemberTask,
        config: NetworkConfig,
        draw: Callable[[np.random.Generator], np.ndarray],
        collate: Callable[[Sequence[int]], Any],
        loss: Callable[[Any, Any], Tensor],
    ) -> None:
        """Trains on the examples that `draw` gives each epoch, and rounds as saving would."""

        def batches(seed: int, epoch: int) -> list[np.ndarray]:
            rows, size = draw(np.random.default_rng([seed, epoch])), config.batch_documents
            return np.split(rows, range(size, len(rows), size))

        digest = hashlib.sha256(task.years.tobytes())
        for text in task.texts:
            digest.update(text.codes)
        fit(
            self.network,
            name=self.name,
            options=replace(task.loop(config), decoupled_decay=True),
            batches=batches,
            collate=collate,
            loss=loss,
            data_key=f"{digest.hexdigest()} {config}",
        )
        self.network.half().float()

    def _weights(self) -> dict[str, Tensor]:
        return {key: value.half().cpu() for key, value in self.network.state_dict().items()}


def restored(build: Callable[[], Network], weights: Mapping[str, Tensor]) -> Network:
    """The network of `build`, with saved weights."""
    try:
        with seeded():
            network = build()
        network.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"a network of the model is damaged ({cause})") from None
    return network.eval()


def class_means(classes: YearClasses) -> Tensor:
    """`[years of the range, classes]`, which averages values by year within each class."""
    years = np.arange(classes.first, classes.last + 1)[:, None]
    inside = (classes.firsts <= years) & (years <= classes.lasts)
    return torch.from_numpy(inside / inside.sum(axis=0)).float()
