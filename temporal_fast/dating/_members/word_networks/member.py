"""What the networks over hashed words share as members of a dater."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from torch import Tensor

from ....training import fit
from ..._year_classes import YearClasses
from ..networks.config import NetworkConfig
from ..neural import Network, NeuralMember
from ..protocol import MemberTask

Example = TypeVar("Example")


class WordNetworkMember(NeuralMember[Network]):
    """A network that scores a batch of hashed texts."""

    classes: YearClasses

    @property
    def class_years(self) -> np.ndarray:
        return self.classes.middles

    def _fit(
        self,
        task: MemberTask,
        config: NetworkConfig,
        draw: Callable[[np.random.Generator], np.ndarray],
        collate: Callable[[Sequence[int]], Example],
        loss: Callable[[Network, Example], Tensor],
    ) -> None:
        """Trains on the examples that `draw` gives each epoch, and rounds as saving would."""

        def batches(seed: int, epoch: int) -> list[np.ndarray]:
            rows, size = draw(np.random.default_rng([seed, epoch])), config.batch_documents
            return np.split(rows, range(size, len(rows), size))

        digest = hashlib.sha256(task.years.tobytes())
        for text in task.texts:
            digest.update(text.codes.data)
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
