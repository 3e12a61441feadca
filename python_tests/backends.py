"""Shows which backend's kernels ran. The tests and the benchmarks share it."""

from torch.utils._python_dispatch import TorchDispatchMode

from temporal_fast.ops._backends.packed import PACKED_KERNELS
from temporal_fast.ops._backends.registry import OPS

NAMESPACES = {
    "temporal_fast": "cpp",
    "temporal_fast_triton": "triton",
    "temporal_fast_cuda": "cuda",
}
# A fused kernel counts as those whose work it does.
FUSED = {
    "lstm_steps": ("lstm",),
    "lstm_cell": ("lstm",),
    "packed_lstm_steps": ("packed_lstm",),
    "packed_lstm_cell": ("packed_lstm",),
    "atgcn_conv": ("source_attention", "graph_conv"),
    "attention_conv": ("source_attention", "graph_conv"),
}


class KernelLog(TorchDispatchMode):
    """Collects `(backend, kernel)` for each forward and backward kernel called inside it."""

    def __init__(self):
        super().__init__()
        self.calls = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        namespace, _, name = func.name().partition("::")
        op = name.removesuffix("_backward")
        for part in FUSED.get(op, (op,)):
            if namespace in NAMESPACES and part in (*OPS, *PACKED_KERNELS):
                self.calls.add((NAMESPACES[namespace], name.replace(op, part)))
        return func(*args, **(kwargs or {}))

    @property
    def backends(self):
        return {backend for backend, _ in self.calls}
