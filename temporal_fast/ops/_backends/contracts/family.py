"""What the contracts are written with."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

from ...._kernel_support.dtypes import accumulation_dtype

Gradients = tuple[Tensor | None, ...]


class Signature(NamedTuple):
    """A kernel's schema, and a function that allocates its outputs."""

    schema: str
    allocate: Callable[..., Any]


class Rule(NamedTuple):
    """`save(ctx, inputs, output)`, and `gradients(backward_kernel, ctx, *output_gradients)`.

    `plain_backward` is the backward kernel in plain PyTorch, from which second derivatives are
    taken. It may give `None` for a result that has no entries.
    """

    save: Callable[[Any, tuple[Any, ...], Any], None]
    gradients: Callable[..., Gradients]
    plain_backward: Callable[..., Tensor | Gradients] | None = None


class Family:
    """Related ops. An op NAME has a rule, and the two kernels NAME and NAME_backward."""

    def __init__(self) -> None:
        self.signatures: dict[str, Signature] = {}
        self.rules: dict[str, Rule] = {}

    def kernel(self, arguments: str, num_outputs: int) -> Callable[[Callable[..., Any]], Any]:
        """Declare a kernel by the function, of the same name, that allocates its outputs."""

        def record(allocate: Callable[..., Any]) -> Callable[..., Any]:
            outputs = ", ".join(["Tensor"] * num_outputs)
            self.signatures[allocate.__name__] = Signature(
                f"({arguments}) -> ({outputs})", allocate
            )
            return allocate

        return record


def wide(tensor: Tensor, *shape: int) -> Tensor:
    return tensor.new_empty(shape, dtype=accumulation_dtype(tensor.dtype))


def like(*tensors: Tensor) -> tuple[Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in tensors)


def where_needed(ctx: Any, gradients: Gradients) -> Gradients:
    """Autograd refuses a gradient for an optional input that was absent."""
    pairs = zip(gradients, ctx.needs_input_grad, strict=True)
    return tuple(gradient if needed else None for gradient, needed in pairs)
