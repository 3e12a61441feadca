"""Turns an op's rule into what autograd and `torch.func` call.

`torch.library.register_autograd` would take a forward-mode derivative to be zero, and does not
work under `torch.func.grad`.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..._kernel_support.torch_compat import (
    any_requires_grad,
    in_forward_mode,
    redispatch_below_autograd,
)
from .contracts.family import Gradients, Rule


def _refuse_second_derivative(*_: Any) -> NoReturn:
    raise RuntimeError(
        "this kernel of temporal_fast has no second derivative; "
        'run the forward pass under use_backend("reference")'
    )


def _refuse_forward_mode(*_: Any) -> NoReturn:
    raise RuntimeError(
        "temporal_fast's kernels have no forward-mode derivative; "
        'run or export the forward pass under use_backend("reference")'
    )


def _save_nothing(*_: Any) -> None:
    pass


def _save_arguments(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*(value if isinstance(value, Tensor) else None for value in inputs))
    ctx.settings = [None if isinstance(value, Tensor) else value for value in inputs]


def backward_rule(rule: Rule) -> Rule:
    """The rule of an op's backward kernel: differentiate its plain form, or refuse."""
    plain = rule.plain_backward
    if plain is None:
        return Rule(_save_nothing, _refuse_second_derivative)

    def gradients(_: None, ctx: Any, *pulls: Tensor) -> Gradients:
        pairs = zip(ctx.saved_tensors, ctx.settings, strict=True)
        arguments = [setting if tensor is None else tensor for tensor, setting in pairs]

        def results(leaves: dict[int, Tensor]) -> dict[int, Tensor]:
            found = plain(*(leaves.get(index, value) for index, value in enumerate(arguments)))
            found = (found,) if isinstance(found, Tensor) else found
            return {index: result for index, result in enumerate(found) if result is not None}

        needed = {i: arguments[i] for i, wanted in enumerate(ctx.needs_input_grad) if wanted}
        outputs, pull_back = torch.func.vjp(results, needed)[:2]
        (found,) = pull_back({i: pulls[i].to(output.dtype) for i, output in outputs.items()})
        return tuple(map(found.get, range(len(arguments))))

    return Rule(_save_arguments, gradients)


def _has_tangent(argument: Any) -> bool:
    return isinstance(argument, Tensor) and forward_ad.unpack_dual(argument).tangent is not None


def autograd_kernel(op: Any, rule: Rule, backward_kernel: Any) -> Callable[..., Any]:
    """What the dispatcher calls for `op` under its Autograd key."""

    # The key set travels as a last input, which the rule does not see.
    def forward(ctx: Any, *inputs: Any) -> Any:
        *arguments, keyset = inputs
        output = redispatch_below_autograd(op, keyset, *arguments)
        rule.save(ctx, tuple(arguments), output)
        return output

    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad
        ctx.needs_input_grad = needed[:-1]
        try:
            return *rule.gradients(backward_kernel, ctx, *gradients), None
        finally:
            ctx.needs_input_grad = needed

    function = _function(op, forward=forward, backward=backward)

    def kernel(keyset: Any, *arguments: Any) -> Any:
        if in_forward_mode() and any(map(_has_tangent, arguments)):
            _refuse_forward_mode()
        if torch.is_grad_enabled() and any_requires_grad(*arguments):
            return function.apply(*arguments, keyset)
        return redispatch_below_autograd(op, keyset, *arguments)

    return kernel


def transformable(op: Any, rule: Rule, backward_kernel: Any) -> Callable[..., Any]:
    """`op` as `torch.func` can differentiate it. This costs more on the host than `op` does."""

    def apply(*arguments: Any) -> Any:
        return differentiable.apply(*arguments)

    differentiable = _function(
        op,
        forward=lambda *arguments: op(*arguments),
        setup_context=rule.save,
        backward=lambda ctx, *gradients: rule.gradients(backward_kernel, ctx, *gradients),
        jvp=_refuse_forward_mode,
        vmap=one_call_a_sample(apply),
    )
    return apply


def one_call_a_sample(function: Callable[..., Any]) -> Callable[..., Any]:
    """A rule for `vmap`. The kernels already work on batches, and have no dimension to spare."""

    def rule(info: Any, in_dims: tuple[int | None, ...], *arguments: Any) -> tuple[Any, int]:
        def sample(index: int) -> list[Any]:
            pairs = zip(arguments, in_dims, strict=True)
            return [value if dim is None else value.select(dim, index) for value, dim in pairs]

        results = [function(*sample(index)) for index in range(info.batch_size)]
        if isinstance(results[0], Tensor):
            return torch.stack(results), 0
        return tuple(torch.stack(outputs) for outputs in zip(*results, strict=True)), 0

    return rule


def _function(op: Any, **methods: Callable[..., Any]) -> Any:
    """An `autograd.Function` that is named after `op`, for tracebacks and profiles."""
    members = {name: staticmethod(method) for name, method in methods.items()}
    return type(op.name().replace("::", "_"), (torch.autograd.Function,), members)
