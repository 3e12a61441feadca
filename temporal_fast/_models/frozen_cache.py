"""A value worked out from weights, kept for as long as they stay the same."""

from collections.abc import Iterable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from .._kernel_support.weight_cache import cache_of

Value = TypeVar("Value")


class FrozenCache(torch.nn.Module, Generic[Value]):
    """Make it an attribute of the network. It adds nothing to the state dict.

    The value is dropped when the network starts training, and when a weight changes in any way.
    """

    def __init__(self) -> None:
        super().__init__()
        self._entry: tuple[Value, list[object]] | None = None

    def get(self, weights: Iterable[Tensor]) -> Value | None:
        """What was `put` for these weights, unless they have changed since."""
        entry = self._entry
        if entry is not None and entry[1] == _stamps(weights):
            return entry[0]
        self.clear()
        return None

    def put(self, weights: Iterable[Tensor], value: Value) -> Value:
        """Keeps and returns `value`, which was worked out from `weights`."""
        self._entry = value, _stamps(weights)
        return value

    def clear(self) -> None:
        self._entry = None

    def train(self, mode: bool = True) -> "FrozenCache[Value]":
        if mode:
            self.clear()
        return super().train(mode)


def _stamps(weights: Iterable[Tensor]) -> list[object]:
    """Objects that stay equal for as long as the weights do."""
    stamps: list[object] = []
    norms = []
    for weight in weights:
        if weight.is_cpu:
            stamps.append(cache_of(weight).setdefault("stamp", object()))
        else:
            # The count of writes misses those through `.data` and those of fused optimisers.
            stamps.append((weight.data_ptr(), 0 if weight.is_inference() else weight._version))
            norms.append(torch.linalg.vector_norm(weight.detach(), dtype=torch.float32))
    return [*stamps, torch.stack(norms).tolist()] if norms else stamps
