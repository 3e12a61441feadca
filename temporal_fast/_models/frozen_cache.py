"""A value worked out from weights, kept for as long as they stay the same."""

from collections.abc import Iterable
from typing import Generic, TypeVar

import torch
from torch import Tensor

Value = TypeVar("Value")


class FrozenCache(torch.nn.Module, Generic[Value]):
    """Make it an attribute of the network. It adds nothing to the state dict.

    The value is dropped when the network starts training, and when a weight is moved, cast, loaded
    or written to in place. Only a write through `.data` goes unseen.
    """

    def __init__(self) -> None:
        super().__init__()
        self._entry: tuple[Value, list[tuple[int, int]], list[Tensor]] | None = None

    def get(self, weights: Iterable[Tensor]) -> Value | None:
        """What was `put` for these weights, unless they have changed since."""
        entry = self._entry
        if entry is not None and entry[1] == _stamps(weights):
            return entry[0]
        self.clear()
        return None

    def put(self, weights: Iterable[Tensor], value: Value) -> Value:
        """Keeps and returns `value`, which was worked out from `weights`."""
        # Holding the storage keeps its address from being given to a new weight.
        held = [weight.detach() for weight in weights]
        self._entry = value, _stamps(held), held
        return value

    def clear(self) -> None:
        self._entry = None

    def train(self, mode: bool = True) -> "FrozenCache[Value]":
        if mode:
            self.clear()
        return super().train(mode)


def _stamps(weights: Iterable[Tensor]) -> list[tuple[int, int]]:
    """Each weight's address and its count of writes, which inference tensors do not keep."""
    return [(w.data_ptr(), 0 if w.is_inference() else w._version) for w in weights]
