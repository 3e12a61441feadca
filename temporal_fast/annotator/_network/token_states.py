"""The final states of some of a batch's tokens."""

import numpy as np
import torch
from torch import Tensor

from ...text._ragged import offsets_of


class TokenStates:
    """Holds them in the pieces in which they were computed, so that they are never all copied."""

    def __init__(self, count: int, width: int) -> None:
        self._width = width
        self._rows = np.full(count, -1)
        self._pieces: list[Tensor] = []
        self._size = 0

    def add(self, tokens: np.ndarray, states: Tensor) -> None:
        self._rows[tokens] = self._size + np.arange(len(tokens))
        self._pieces.append(states)
        self._size += len(tokens)

    def move_to_cpu(self) -> None:
        self._pieces = [piece.float().cpu() for piece in self._pieces]

    def of(self, tokens: np.ndarray) -> Tensor:
        """`[len(tokens), width]`."""
        rows = self._rows[tokens]
        if (rows < 0).any():
            raise LookupError("the state of one of these tokens was not kept")
        if not self._pieces:
            return torch.zeros(0, self._width, dtype=torch.float32, device="cpu")
        if len(self._pieces) == 1:
            return _take(self._pieces[0], rows)
        offsets = offsets_of([len(piece) for piece in self._pieces])
        owners = np.searchsorted(offsets, rows, side="right") - 1
        states = self._pieces[0].new_empty(len(rows), self._width)
        for owner in np.unique(owners):
            places = np.flatnonzero(owners == owner)
            found = _take(self._pieces[owner], rows[places] - offsets[owner])
            states.index_copy_(0, torch.from_numpy(places).to(states.device), found)
        return states


def _take(states: Tensor, rows: np.ndarray) -> Tensor:
    return states.index_select(0, torch.from_numpy(rows).to(states.device))
