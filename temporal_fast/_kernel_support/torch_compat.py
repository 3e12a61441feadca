"""Every private name of torch that the package uses, and what differs between torch's releases.

Check this module against each new release. Nothing else may use a name with an underscore.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils import _pytree as pytree

Function = TypeVar("Function", bound=Callable[..., Any])

# How the message of each argument error in `csrc` starts.
_INVALID_ARGUMENT = "invalid argument: "

any_requires_grad = torch._C._any_requires_grad
assert_async = torch._assert_async
foreach_lerp_ = torch._foreach_lerp_
is_copy_on_write = torch._C._is_cow_tensor  # type: ignore[attr-defined]
is_tracing = torch._C._is_tracing
lazy_clone = torch._lazy_clone
next_node_number = torch.autograd._get_sequence_nr


def in_transform() -> bool:
    """Whether this is inside any transform of `torch.func`."""
    return torch._C._are_functorch_transforms_active()


def in_forward_mode() -> bool:
    """Whether this is inside `torch.func.jvp`, `jacfwd`, `hessian` or a `dual_level`."""
    return forward_ad._current_level >= 0


def backward_pass() -> int:
    """The number of the backward pass that this thread is in, or -1."""
    return torch._C._current_graph_task_id()


def running_node_number() -> int | None:
    """The sequence number of the autograd node that this thread is running, if any."""
    node = torch._C._current_autograd_node()
    return None if node is None else node._sequence_nr()


def has_saved_tensor_hooks() -> bool:
    """Whether hooks pack the saved tensors, as they do inside a checkpointed function."""
    return bool(torch._C._autograd._top_saved_tensors_default_hooks(False))


def redispatch_below_autograd(op: Any, keyset: Any, *arguments: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return op.redispatch(keyset & torch._C._after_autograd_keyset, *arguments)


def register_named_tuple(kind: type[tuple[Tensor, ...]], name: str) -> None:
    """Names a named tuple for `torch.export.save`."""
    pytree._register_namedtuple(kind, serialized_type_name=name)


def assume_constant_result(function: Function) -> Function:
    """As `torch.compiler.assume_constant_result`, without its slow import of the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def restore_value_errors() -> None:
    """Makes the kernels' argument errors `ValueError`s, as torch itself does up to 2.14."""
    if torch.__version__ < "2.15":
        return
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("temporal_fast"):
            packet: Any = functools.reduce(getattr, name.split("::"), torch.ops)
            for op in (packet, packet.default):
                op._op = _raising_value_errors(op._op)


def _raising_value_errors(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def translated(*arguments: Any, **keywords: Any) -> Any:
        try:
            return call(*arguments, **keywords)
        except RuntimeError as error:
            if str(error).startswith(_INVALID_ARGUMENT):
                raise ValueError(*error.args) from None
            raise

    return translated
