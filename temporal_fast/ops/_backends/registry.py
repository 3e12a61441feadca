"""Declares the kernels to PyTorch, in one namespace a backend.

The C++ library adds its own implementations to `temporal_fast` when it loads.
"""

import functools
import importlib
from collections.abc import Callable, Iterable
from typing import Any

import torch

from .autograd import autograd_kernel, backward_rule, one_call_a_sample, transformable
from .contracts import atgcn_conv, attention_conv, graph, lstm, pooling

_FAMILIES = (graph.FAMILY, pooling.FAMILY, lstm.FAMILY, attention_conv.FAMILY, atgcn_conv.FAMILY)
SIGNATURES = {name: found for family in _FAMILIES for name, found in family.signatures.items()}
RULES = {op: rule for family in _FAMILIES for op, rule in family.rules.items()}
TRITON_ONLY = tuple(attention_conv.FAMILY.rules)
CPP_ONLY = tuple(atgcn_conv.FAMILY.rules)
OPS = tuple(op for op in RULES if op not in TRITON_ONLY + CPP_ONLY)
CUDA_OPS = ("edge_softmax_aggregate", "position_attention_logits")


TRANSFORMABLE: dict[tuple[str, str], Callable[..., Any]] = {}
"""Each op as `torch.func` needs it, by namespace and name."""


def _deferred(module: str, name: str) -> Callable[..., Any]:
    """Importing Triton is slow, so it waits for the first call."""
    find = functools.cache(lambda: getattr(importlib.import_module(module), name))
    return lambda *arguments: find()(*arguments)


def _add_derivatives(library: torch.library.Library, name: str) -> None:
    namespace = getattr(torch.ops, library.ns)
    forward = getattr(namespace, name).default
    backward = getattr(namespace, f"{name}_backward").default
    second = backward_rule(RULES[name])
    for op, kernel in (
        (forward, autograd_kernel(forward, RULES[name], backward)),
        (backward, autograd_kernel(backward, second, None)),
    ):
        library.impl(op, kernel, "Autograd", with_keyset=True)
        torch.library.register_vmap(op, one_call_a_sample(op), lib=library)
    TRANSFORMABLE[library.ns, name] = transformable(
        forward, RULES[name], transformable(backward, second, None)
    )


def _declare(
    namespace: str, ops: Iterable[str], module: str = "", dispatch_keys: Iterable[str] = ()
) -> torch.library.Library:
    library = torch.library.Library(namespace, "FRAGMENT")
    for op in ops:
        for name in (op, f"{op}_backward"):
            schema, allocate = SIGNATURES[name]
            library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
            torch.library.register_fake(f"{namespace}::{name}", allocate, lib=library)
            for key in dispatch_keys:
                library.impl(name, _deferred(module, name), key)
        _add_derivatives(library, op)
    return library


# A library's registrations end when it is collected.
_LIBRARIES = (
    _declare("temporal_fast", OPS + CPP_ONLY),
    _declare("temporal_fast_triton", OPS + TRITON_ONLY, "temporal_fast.kernels", ("CPU", "CUDA")),
    _declare("temporal_fast_cuda", CUDA_OPS, "temporal_fast.ops._backends.cuda", ("CUDA",)),
)
