"""What every member with a network shares."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..._errors import InputError
from ..._models.precision import Precision
from ..._models.seeding import seeded
from .._year_classes import YearClasses
from .protocol import Member, MemberInput

Network = TypeVar("Network", bound=torch.nn.Module)


class NeuralMember(Member, Generic[Network]):
    """Runs a network in the dater's precision, or with gradients in training mode."""

    network: Network
    precision = Precision()

    @abstractmethod
    def _scores(self, network: Network, batch: MemberInput) -> Tensor:
        """`scores` on any device, by the network or its copy in another precision."""

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def scores(self, batch: MemberInput) -> Tensor:
        """Has gradients if the network is in training mode and they are enabled."""
        if self.network.training and torch.is_grad_enabled():
            return self._scores(self.network, batch).float().cpu()
        with self._predicting() as network:
            return self._scores(network, batch).float().cpu()

    def _predicting(self) -> AbstractContextManager[Network]:
        return self.precision.predicting(self.network, self.device)


def restored(build: Callable[[], Network], weights: Mapping[str, Tensor]) -> Network:
    """The network of `build`, with saved weights."""
    try:
        with seeded():
            network = build()
        network.load_state_dict(weights)
    except (KeyError, IndexError, TypeError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"a network of the model is damaged ({cause})") from None
    return network.eval()


def class_means(classes: YearClasses) -> Tensor:
    """float64 `[years of the range, classes]`, which averages values by year within each class."""
    years = np.arange(classes.first, classes.last + 1)[:, None]
    inside = (classes.firsts <= years) & (years <= classes.lasts)
    return torch.from_numpy(inside / inside.sum(axis=0))
