"""A replacement for `torch.nn.LSTM`."""

from typing import overload

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from .. import ops
from .._kernel_support.checks import autocasting, exporting_to_onnx, needs_gradient
from ..ops._backends import torch_lstm
from ..ops._backends.choice import choose
from ._lstm_layouts import Jagged, Layout, Packed, Padded

State = tuple[Tensor, Tensor]


# Not a subclass of torch's LSTM, which torch.compile refuses to trace.
class LSTM(torch.nn.RNNBase):
    """`torch.nn.LSTM`, with its arguments, state dict and results, on the fused kernels.

    It also takes a nested tensor of layout `torch.jagged`. Where torch's own implementation is the
    faster one, the "auto" backend calls that.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            "LSTM",
            input_size,
            hidden_size,
            num_layers,
            bias,
            batch_first,
            dropout,
            bidirectional,
            proj_size,
            device,
            dtype,
        )
        if proj_size:
            raise NotImplementedError("`proj_size` is not supported; use torch.nn.LSTM")

    @overload
    def forward(
        self, input: PackedSequence, hx: State | None = None
    ) -> tuple[PackedSequence, State]: ...
    @overload
    def forward(self, input: Tensor, hx: State | None = None) -> tuple[Tensor, State]: ...
    def forward(
        self, input: Tensor | PackedSequence, hx: State | None = None
    ) -> tuple[Tensor | PackedSequence, State]:
        """Gives `output, (h_n, c_n)`. A jagged input always has the batch first."""
        if isinstance(input, PackedSequence) or input.is_nested or input.dim() == 3:
            return self._batched(input, hx)
        if input.dim() != 2:
            raise ValueError(f"LSTM: Expected input to be 2D or 3D, got {input.dim()}D instead")
        if hx is not None:
            _check_state_rank(hx, 2, "unbatched")
            hx = hx[0].unsqueeze(1), hx[1].unsqueeze(1)
        batch_dim = 0 if self.batch_first else 1
        out, (h_n, c_n) = self._batched(input.unsqueeze(batch_dim), hx)
        assert isinstance(out, Tensor)
        return out.squeeze(batch_dim), (h_n.squeeze(1), c_n.squeeze(1))

    # Subclasses of torch's LSTM call these, and those of `RNNBase` know nothing of a cell.
    get_expected_cell_size = torch.nn.LSTM.get_expected_cell_size
    check_forward_args = torch.nn.LSTM.check_forward_args  # type: ignore[assignment]
    permute_hidden = torch.nn.LSTM.permute_hidden  # type: ignore[assignment]

    @property
    def _directions(self) -> int:
        return 2 if self.bidirectional else 1

    def _batched(
        self, input: Tensor | PackedSequence, hx: State | None
    ) -> tuple[Tensor | PackedSequence, State]:
        layout: Layout
        if hx is not None:
            _check_state_rank(hx, 3, "batched")
        if isinstance(input, PackedSequence):
            self._check_tokens(input.data, 2)
            if self._prefers_torch(input):
                return self._packed_by_torch(input, hx)
            layout = Packed(input)
        elif input.is_nested:
            layout = Jagged(input)
            self._check_tokens(layout.x, 2)
        else:
            self._check_tokens(input, 3)
            if input.shape[1 if self.batch_first else 0] == 0:
                raise RuntimeError("Expected sequence length to be larger than 0 in RNN")
            if self._prefers_torch(input):
                return self._padded_by_torch(input, hx)
            layout = Padded(input, self.batch_first)
        if hx is not None:
            self._check_state(hx, layout.offsets.shape[0] - 1)

        x, h_n, c_n = layout.x, [], []
        for layer in range(self.num_layers):
            if layer and self.training and self.dropout:
                # Drawn in torch's order, so that on a CPU one seed gives both the same mask.
                mask = torch.nn.functional.dropout(torch.ones_like(x), self.dropout)
                x = x * layout.from_steps(mask)
            own = slice(layer * self._directions, (layer + 1) * self._directions)
            initial = None if hx is None else (hx[0][own], hx[1][own])
            x, h, c = self._run_layer(layer, x, layout.offsets, initial)
            h_n.append(h)
            c_n.append(c)
        return layout.restore(x), (torch.cat(h_n), torch.cat(c_n))

    def _run_layer(
        self, layer: int, x: Tensor, offsets: Tensor, initial: State | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Flat tokens to flat outputs, `h_n` and `c_n`."""
        h_0, c_0 = (None, None) if initial is None else initial
        weight_ih, weight_hh, bias = self._layer_parameters(layer)
        return ops.lstm(x, offsets, weight_ih, weight_hh, bias, h_0, c_0, return_state=True)

    def _layer_parameters(self, layer: int) -> tuple[Tensor, Tensor, Tensor | None]:
        """`weight_ih`, `weight_hh` and the summed biases, each with its directions stacked."""

        def stacked(name: str) -> Tensor:
            forwards = getattr(self, f"{name}_l{layer}")
            if not self.bidirectional:
                return forwards.unsqueeze(0)
            return torch.stack([forwards, getattr(self, f"{name}_l{layer}_reverse")])

        bias = stacked("bias_ih") + stacked("bias_hh") if self.bias else None
        return stacked("weight_ih"), stacked("weight_hh"), bias

    def _check_tokens(self, x: Tensor, dimensions: int) -> None:
        """These and the other checks raise what torch's LSTM raises."""
        dtype = self.weight_ih_l0.dtype
        if x.dtype != dtype and not autocasting(x.device):
            raise ValueError(f"input must have the weights' dtype, {dtype}; got {x.dtype}")
        if x.dim() != dimensions:
            raise RuntimeError(f"input must have {dimensions} dimensions, got {x.dim()}")
        if x.shape[-1] != self.input_size:
            raise RuntimeError(
                "input.size(-1) must be equal to input_size. "
                f"Expected {self.input_size}, got {x.shape[-1]}"
            )

    def _state_shape(self, batch: int) -> tuple[int, int, int]:
        return self.num_layers * self._directions, batch, self.hidden_size

    def _check_state(self, hx: State, batch: int) -> None:
        for index in range(2):
            message = f"Expected hidden[{index}] size {{}}, got {{}}"
            self.check_hidden_size(hx[index], self._state_shape(batch), message)

    def _prefers_torch(self, input: Tensor | PackedSequence) -> bool:
        """Whether torch's own implementation takes this padded or packed batch."""
        if torch.jit.is_tracing() or exporting_to_onnx():
            return True
        if torch.compiler.is_compiling():  # which would unroll torch's LSTM, step by step
            return False
        if isinstance(input, PackedSequence):
            x, sizes = input.data, input.batch_sizes
            tokens, steps, batch = len(x), len(sizes), int(sizes[0])
        else:
            x, tokens = input, input.shape[:2].numel()
            steps, batch = (x.shape[1], x.shape[0]) if self.batch_first else x.shape[:2]
        gradients = needs_gradient(x, *self.parameters())
        work = torch_lstm.Work(tokens, steps, batch, self.hidden_size, self._directions, gradients)
        return torch_lstm.is_preferred_for_layers(choose("lstm", x.device), x, work)

    def _padded_by_torch(self, input: Tensor, hx: State | None) -> tuple[Tensor, State]:
        hx = self._full_state(hx, input, input.size(0 if self.batch_first else 1))
        out, h_n, c_n = torch.lstm(input, hx, *self._torch_arguments(), self.batch_first)
        return out, (h_n, c_n)

    def _packed_by_torch(
        self, input: PackedSequence, hx: State | None
    ) -> tuple[PackedSequence, State]:
        data, batch_sizes, sorted_indices, unsorted_indices = input
        hx = _permuted(self._full_state(hx, data, batch_sizes[0]), sorted_indices)  # type: ignore[arg-type]
        out, h_n, c_n = torch.lstm(data, batch_sizes, hx, *self._torch_arguments())
        packed = PackedSequence(out, batch_sizes, sorted_indices, unsorted_indices)
        return packed, _permuted((h_n, c_n), unsorted_indices)

    def _full_state(self, hx: State | None, like: Tensor, batch: int) -> State:
        if hx is None:
            zeros = torch.zeros(self._state_shape(batch), dtype=like.dtype, device=like.device)
            return zeros, zeros
        if not torch.jit.is_tracing():
            self._check_state(hx, batch)
        return hx

    def _torch_arguments(self) -> tuple[list[Tensor], bool, int, float, bool, bool]:
        weights = [getattr(self, name) for name in self._flat_weights_names]
        return weights, self.bias, self.num_layers, self.dropout, self.training, self.bidirectional


def _check_state_rank(hx: State, rank: int, kind: str) -> None:
    if len(hx) != 2:
        raise RuntimeError("hx must be a pair of tensors, (h_0, c_0)")
    if hx[0].dim() != rank or hx[1].dim() != rank:
        raise RuntimeError(
            f"For {kind} {rank}-D input, hx and cx should also be {rank}-D "
            f"but got ({hx[0].dim()}-D, {hx[1].dim()}-D) tensors"
        )


def _permuted(state: State, order: Tensor | None) -> State:
    if order is None:
        return state
    return state[0].index_select(1, order), state[1].index_select(1, order)
