"""Captures valid calls of the raw `torch.ops` kernels, for tests to replay or to damage."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from temporal_fast import use_backend

from ..backends import NAMESPACES
from .checking import evaluate, output_gradients


class _Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        namespace, _, name = func.name().partition("::")
        if namespace in NAMESPACES:
            copies = [a.detach().clone() if isinstance(a, torch.Tensor) else a for a in args]
            names = [argument.name for argument in func._schema.arguments]
            self.calls[name] = func, dict(zip(names, copies, strict=True))
        return func(*args, **(kwargs or {}))


def raw_calls(case, backend):
    """`{name: (op, arguments by name)}` for each op of ours that forward and backward call."""
    arguments = case.converted(torch.float32, backend.device).arguments
    gradients = output_gradients(case, torch.float32)
    with use_backend(backend.choice), _Recorder() as recorder:
        evaluate(case.ours, case, arguments, gradients)
    return recorder.calls
