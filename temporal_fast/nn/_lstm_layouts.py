"""The ways in which a caller holds a batch of sequences, as flat tokens with offsets and back.

Each layout has the tokens `x`, their `offsets`, and `restore`, which gives flat outputs the
caller's form. `from_steps` flattens rows that are in torch's own order, step by step.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import PackedSequence


class Padded:
    """`[length, batch, features]`, or `[batch, length, features]` if `batch_first`."""

    def __init__(self, input: Tensor, batch_first: bool) -> None:
        sequences = input if batch_first else input.transpose(0, 1)
        self.batch, self.length, self.batch_first = *sequences.shape[:2], batch_first
        self.x = sequences.flatten(0, 1)
        self.offsets = self.length * torch.arange(self.batch + 1, device=input.device)

    def from_steps(self, by_step: Tensor) -> Tensor:
        return by_step.unflatten(0, (self.length, self.batch)).transpose(0, 1).flatten(0, 1)

    def restore(self, out: Tensor) -> Tensor:
        sequences = out.unflatten(0, (self.batch, self.length))
        return sequences if self.batch_first else sequences.transpose(0, 1).contiguous()


class Packed:
    """A `PackedSequence`. The flat sequences are in the caller's order, as the states are."""

    def __init__(self, input: PackedSequence) -> None:
        self._input = input
        sizes, tokens, device = input.batch_sizes, input.data.shape[0], input.data.device
        batch = int(sizes[0]) if input.sorted_indices is None else input.sorted_indices.shape[0]
        step = torch.repeat_interleave(sizes, output_size=tokens)
        lane = torch.arange(tokens, device=sizes.device) - (sizes.cumsum(0) - sizes)[step]
        step, sequence = step.to(device), lane.to(device)
        if input.sorted_indices is not None:
            sequence = input.sorted_indices[sequence]
        lengths = step.new_zeros(batch).index_add(0, sequence, torch.ones_like(sequence))
        self.offsets = pad(lengths.cumsum(0), (1, 0))
        self._places = self.offsets[sequence] + step
        packed_rows = torch.arange(tokens, device=device)
        self._packed_rows = torch.empty_like(packed_rows).index_copy(0, self._places, packed_rows)
        self.x = self.from_steps(input.data)

    def from_steps(self, by_step: Tensor) -> Tensor:
        return by_step.index_select(0, self._packed_rows)

    def restore(self, out: Tensor) -> PackedSequence:
        _, batch_sizes, sorted_indices, unsorted_indices = self._input
        data = out.index_select(0, self._places)
        return PackedSequence(data, batch_sizes, sorted_indices, unsorted_indices)


class Jagged:
    """A nested tensor of layout `torch.jagged`, `[batch, lengths, features]`."""

    def __init__(self, input: Tensor) -> None:
        if input.layout != torch.jagged:
            raise ValueError("a nested input must have layout=torch.jagged")
        if input.dim() != 3 or input._ragged_idx != 1:  # type: ignore[attr-defined]
            raise ValueError(
                f"a jagged input must have shape [batch, lengths, features]; got {input.shape}"
            )
        self._input = input
        values, offsets, lengths = input.values(), input.offsets(), input.lengths()  # type: ignore[attr-defined]
        self.x, self.offsets, self._rows = values, offsets.long(), None
        if lengths is not None:  # a narrowed tensor has gaps between its sequences
            self.offsets = pad(lengths.cumsum(0), (1, 0))
            gaps = torch.repeat_interleave(offsets[:-1] - self.offsets[:-1], lengths)
            self._rows = torch.arange(gaps.shape[0], device=gaps.device) + gaps
            self.x = values.index_select(0, self._rows)

    def from_steps(self, by_step: Tensor) -> Tensor:
        """torch's LSTM takes no jagged input, so there is no order to keep."""
        return by_step

    def restore(self, out: Tensor) -> Tensor:
        """With the input's offsets, so that the two can be added or joined."""
        offsets, lengths = self._input.offsets(), self._input.lengths()  # type: ignore[attr-defined]
        if self._rows is not None:
            spaced = out.new_zeros(self._input.values().shape[0], out.shape[1])
            out = spaced.index_copy(0, self._rows, out)
        return torch.nested.nested_tensor_from_jagged(out, offsets, lengths)


Layout = Padded | Packed | Jagged
