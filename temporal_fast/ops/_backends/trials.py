"""Runs an op on made-up inputs, and measures how far it is from the reference.

A trial is a function that draws an op's inputs and returns the call. Its keywords are the sizes
that the kernels compile in; `ops/_trials.py` has one for each op.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .choice import use_backend

Shape = tuple[int, ...]
Call = Callable[[], Tensor | tuple[Tensor, ...]]
Trial = Callable[..., Call]

TRIALS: dict[str, Trial] = {}
# The largest error in norm, relative to the exact result's: a few times what rounding gives.
TOLERANCES = {torch.float32: 1e-4, torch.float16: 8e-3, torch.bfloat16: 6e-2}
_TYPICAL_LENGTHS = (70, 0, 1, 33)


def trial(function: Trial) -> Trial:
    """Registers a trial under its name, which is its op's."""
    TRIALS[function.__name__] = function
    return function


def tolerance(device: torch.device, dtype: torch.dtype) -> float:
    # TF32 has the mantissa of float16.
    return TOLERANCES[torch.float16 if uses_tf32(device, dtype) else dtype]


def uses_tf32(device: torch.device, dtype: torch.dtype) -> bool:
    on_tensor_cores = device.type == "cuda" and dtype == torch.float32
    return on_tensor_cores and torch.backends.cuda.matmul.fp32_precision == "tf32"


class Draw:
    """Seeded inputs, whose values `dtype` holds exactly.

    Attributes:
        size: Multiplies the numbers of nodes, edges and sequences.
        leaves: The tensors drawn so far that take a gradient.
    """

    def __init__(
        self, device: torch.device, dtype: torch.dtype, size: int, gradients: bool
    ) -> None:
        self.device, self.dtype, self.size, self.gradients = device, dtype, size, gradients
        self.held_as = dtype
        self.leaves: list[Tensor] = []
        self._generator = torch.Generator().manual_seed(0)

    def exact(self) -> "Draw":
        """Draws the same values again, in float64 on the CPU."""
        twin = Draw(torch.device("cpu"), self.dtype, self.size, self.gradients)
        twin.held_as = torch.float64
        return twin

    def constant(self, *shape: int, scale: float = 1.0, wide: bool = False) -> Tensor:
        """Normal values that take no gradient; if `wide`, in at least float32."""
        values = torch.randn(shape, generator=self._generator, dtype=torch.float32, device="cpu")
        dtype = torch.promote_types(self.held_as, torch.float32) if wide else self.held_as
        return (scale * values).to(self.dtype).to(self.device, dtype)

    def floats(self, *shape: int, scale: float = 1.0, wide: bool = False) -> Tensor:
        leaf = self.constant(*shape, scale=scale, wide=wide).requires_grad_(self.gradients)
        self.leaves.append(leaf)
        return leaf

    def weight(self, shape: Shape | None, inputs: int = 1) -> Any:
        """A parameter that keeps a sum over `inputs` near 1 in size; `None` for no shape."""
        return None if shape is None else self.floats(*shape, scale=max(inputs, 1) ** -0.5)

    def indices(self, stop: int, *shape: int) -> Tensor:
        return torch.randint(stop, shape, generator=self._generator, device="cpu").to(self.device)

    def offsets(self, lengths: Sequence[int] | None = None) -> tuple[Tensor, int]:
        """The bounds of some sequences, and their number of tokens."""
        lengths = _TYPICAL_LENGTHS * self.size if lengths is None else lengths
        return torch.tensor([0, *lengths], device=self.device).cumsum(0), sum(lengths)

    def edges(self, types: int) -> tuple[Tensor, Tensor, int]:
        """`edge_index`, `edge_type` and the number of nodes. Node 0 is a hub."""
        nodes, hub_edges = 37 * self.size, 40
        edge_index, edge_type = self.indices(nodes, 2, 3 * nodes), self.indices(types, 3 * nodes)
        edge_index[1, :hub_edges], edge_type[:hub_edges] = 0, 0
        return edge_index, edge_type, nodes


def outputs_of(call: Call) -> tuple[Tensor, ...]:
    result = call()
    return result if isinstance(result, tuple) else (result,)


def error_of(trial: Trial, backend: str, draw: Draw, **sizes: Any) -> float:
    """The largest relative error of the op's results and gradients; infinite for a NaN."""
    exact_draw = draw.exact()
    with use_backend(backend):
        found = outputs_of(trial(draw, **sizes))
    with use_backend("reference"):
        exact = outputs_of(trial(exact_draw, **sizes))
    if draw.gradients:
        # Rounding may put a value on the other side of ReLU, so no gradient is sent there.
        pulls = [
            exact_draw.constant(*b.shape) * ((a.cpu() == 0) == (b == 0))
            for a, b in zip(found, exact, strict=True)
        ]
        found += _gradients(found, draw.leaves, pulls)
        exact += _gradients(exact, exact_draw.leaves, pulls)
    return max(map(_relative_error, found, exact))


def _gradients(
    outputs: Sequence[Tensor], leaves: list[Tensor], pulls: list[Tensor]
) -> tuple[Tensor, ...]:
    pulls = [pull.to(output) for pull, output in zip(pulls, outputs, strict=True)]
    return torch.autograd.grad(outputs, leaves, pulls, materialize_grads=True)


def _relative_error(found: Tensor, exact: Tensor) -> float:
    # A gradient may be zero but for rounding, as that of a softmax over one token is.
    least_norm = 0.1 * max(exact.numel(), 1) ** 0.5
    difference = (found.detach().cpu().double() - exact.detach()).norm().item()
    error = difference / max(exact.detach().norm().item(), least_norm)
    return error if math.isfinite(error) else math.inf
