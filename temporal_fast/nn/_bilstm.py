"""A bidirectional LSTM over flat tokens and offsets."""

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import linear

from .. import ops
from .._kernel_support.checks import check_shape, floats, without_autocast
from ..ops._backends.cpu_autocast import torch_rounds_products


class BiLSTM(torch.nn.Module):
    """This layer equals a one-layer `torch.nn.LSTM(bidirectional=True)` on packed input.

    The two have the same parameters, so each loads the other's state dict.
    """

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        if hidden_size < 1:
            raise ValueError(f"hidden_size must be at least 1; got {hidden_size}")
        self.input_size, self.hidden_size = input_size, hidden_size
        gates = 4 * hidden_size
        self.weight_ih_l0 = Parameter(torch.empty(gates, input_size))
        self.weight_hh_l0 = Parameter(torch.empty(gates, hidden_size))
        self.bias_ih_l0 = Parameter(torch.empty(gates))
        self.bias_hh_l0 = Parameter(torch.empty(gates))
        self.weight_ih_l0_reverse = Parameter(torch.empty(gates, input_size))
        self.weight_hh_l0_reverse = Parameter(torch.empty(gates, hidden_size))
        self.bias_ih_l0_reverse = Parameter(torch.empty(gates))
        self.bias_hh_l0_reverse = Parameter(torch.empty(gates))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.hidden_size**-0.5
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -bound, bound)

    def project(self, x: Tensor) -> Tensor:
        """The input's share of both directions' gates: `[U, input_size]` to `[U, 8H]`."""
        check_shape("x", x, "T", self.input_size)
        weight, bias, x = self._projection(x)
        weight, bias = weight.flatten(0, 1), bias.flatten()
        if torch_rounds_products(x.device):
            return linear(x, weight, bias)
        with without_autocast(x.device):
            return linear(x, weight, bias)

    def recur(self, table: Tensor, offsets: Tensor, rows: Tensor | None = None) -> Tensor:
        """Run the recurrence on a result of `project`; token t reads `table[rows[t]]`."""
        return ops.bilstm(table, offsets, self._recurrent_weight(), rows)

    def forward(self, x: Tensor, offsets: Tensor, rows: Tensor | None = None) -> Tensor:
        """Map `[T, input_size]` to `[T, 2 * hidden_size]`.

        With `rows`, `x` holds each distinct input once, and token t reads `x[rows[t]]`.
        """
        if rows is not None:
            return self.recur(self.project(x), offsets, rows)
        check_shape("x", x, "T", self.input_size)
        weight_ih, bias, x = self._projection(x)
        return ops.lstm(x, offsets, weight_ih, self._recurrent_weight(), bias)

    def _projection(self, x: Tensor) -> list[Tensor]:
        """Both directions' input weights and summed biases, and `x`, in one dtype."""
        weight = torch.stack([self.weight_ih_l0, self.weight_ih_l0_reverse])
        bias = torch.stack(
            [self.bias_ih_l0 + self.bias_hh_l0, self.bias_ih_l0_reverse + self.bias_hh_l0_reverse]
        )
        return floats("reference", {"the layer": weight, "bias": bias, "x": x})

    def _recurrent_weight(self) -> Tensor:
        return torch.stack([self.weight_hh_l0, self.weight_hh_l0_reverse])

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"
