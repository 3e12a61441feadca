"""Declares the kernels to PyTorch, in one namespace a backend.

The C++ library adds its own implementations to `temporal_fast` when it loads.
"""

import functools
import importlib
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import torch

from .contracts import graph, lstm, pooling

_FAMILIES = (graph.FAMILY, pooling.FAMILY, lstm.FAMILY)
SIGNATURES = {name: found for family in _FAMILIES for name, found in family.signatures.items()}
RULES = {op: rule for family in _FAMILIES for op, rule in family.rules.items()}
OPS = tuple(RULES)
CUDA_OPS = ("edge_softmax_aggregate", "position_attention_logits")


def _refuse_double_backward(*_: Any) -> NoReturn:
    raise RuntimeError(
        "temporal_fast's kernels have no second derivative; "
        'run the forward pass under use_backend("reference")'
    )


def _deferred(module: str, name: str) -> Callable[..., Any]:
    """Importing Triton is slow, so it waits for the first call."""
    find = functools.cache(lambda: getattr(importlib.import_module(module), name))
    return lambda *arguments: find()(*arguments)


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
        backward = getattr(getattr(torch.ops, namespace), f"{op}_backward").default
        torch.library.register_autograd(backward, _refuse_double_backward, lib=library)
        torch.library.register_autograd(
            f"{namespace}::{op}",
            functools.partial(RULES[op].gradients, backward),
            setup_context=RULES[op].save,
            lib=library,
        )
    return library


# A library's registrations end when it is collected.
_LIBRARIES = (
    _declare("temporal_fast", OPS),
    _declare("temporal_fast_triton", OPS, "temporal_fast.kernels", ("CPU", "CUDA")),
    _declare("temporal_fast_cuda", CUDA_OPS, "temporal_fast._backends.cuda", ("CUDA",)),
)
