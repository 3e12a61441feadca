"""A layer's `forward` that tries our kernels first, and otherwise calls the original."""

from collections.abc import Callable
from types import MethodType
from typing import Any, NamedTuple

import torch
from torch.nn import Module

from .._kernel_support.torch_compat import in_forward_mode, in_transform


class FastPath(NamedTuple):
    """How one class of layer runs on our kernels.

    Attributes:
        forward: Takes the layer and the arguments of its `forward`. It gives the same result, or
            `None` where the original must run: it is asked at every call, so it declines quickly.
        obstacle: Says which of a layer's options rules out every call, if one does.
    """

    forward: Callable[..., Any]
    obstacle: Callable[[Any], str | None] = lambda layer: None


def is_recording() -> bool:
    """Whether this call is being traced, exported or transformed, as the original can be."""
    return (
        torch.jit.is_tracing()
        or torch.compiler.is_exporting()
        or in_transform()
        or in_forward_mode()
    )


class FastForward:
    """Set on the instance, so that the layer keeps its very class.

    To `inspect` and TorchScript, it passes for the original bound method.
    """

    def __init__(self, layer: Module, fast: Callable[..., Any]) -> None:
        self.layer, self.fast = layer, fast
        self.__module__ = type(layer).forward.__module__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        layer = self.layer
        result = self.fast(layer, *args, **kwargs)
        return type(layer).forward(layer, *args, **kwargs) if result is None else result

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return MethodType

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return type(self.layer).forward.__get__(self.layer)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return FastForward, (self.layer, self.fast)


def install(layer: Module, fast: Callable[..., Any]) -> None:
    layer.forward = FastForward(layer, fast)
    # DataParallel copies a layer's attributes, which would leave a replica calling this layer.
    layer._replicate_for_data_parallel = _Replicate(layer)  # type: ignore[method-assign]


def uninstall(layer: Module) -> None:
    if is_accelerated(layer):
        del layer.forward, layer._replicate_for_data_parallel


def is_accelerated(layer: object) -> bool:
    return isinstance(layer, Module) and isinstance(vars(layer).get("forward"), FastForward)


class _Replicate:
    def __init__(self, layer: Module) -> None:
        self.layer = layer

    def __call__(self) -> Module:
        replica = type(self.layer)._replicate_for_data_parallel(self.layer)
        if isinstance(self.layer.forward, FastForward):
            install(replica, self.layer.forward.fast)
        return replica
