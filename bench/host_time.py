"""Counts AT-GCN's Triton launches, and times the Python around them. It needs no GPU.

Usage: TRITON_INTERPRET=1 python -m bench.host_time

The kernels are not run, and the input is tiny, so what is left is what a GPU would wait for.
"""

import time
from unittest import mock

import torch
from triton.runtime.jit import KernelInterface

from temporal_fast import nn, use_backend
from temporal_fast.kernels import _launch

from . import peers, shapes

NODES, EDGES, WIDTH = 8, 12, 16
TURNS, CALLS = 30, 30


def main():
    layer = nn.ATGCNConv(WIDTH, WIDTH, shapes.NUM_LABELS)
    edges = torch.randint(NODES, (2, EDGES)), torch.randint(shapes.NUM_LABELS, (EDGES,))
    graph, x = layer.prepare(*edges, NODES), torch.randn(NODES, WIDTH, requires_grad=True)
    leaves, gradient, launches = [x, *layer.parameters()], torch.randn(NODES, WIDTH), []
    forms = {
        "temporal_fast": lambda x: layer(x, graph),
        "PyTorch": peers.atgcn_by_source(layer, *shapes.with_inverses(*edges), NODES),
    }

    def not_launched(kernel, grid):
        return lambda *arguments, **constants: launches.append(kernel)

    def microseconds(form):
        start = time.thread_time()
        for _ in range(CALLS):
            torch.autograd.grad(form(x), leaves, gradient)
        return 1e6 * (time.thread_time() - start) / CALLS

    with (
        mock.patch.object(KernelInterface, "__getitem__", not_launched),
        mock.patch.object(_launch, "INTERPRETING", False),
        use_backend("triton"),
    ):
        turns = [[microseconds(form) for form in forms.values()] for _ in range(TURNS)]
    print(f"Triton launches, forward and backward: {len(launches) // (TURNS * CALLS)}")
    for name, times in zip(forms, zip(*turns, strict=True), strict=True):
        print(f"{name}: {min(times):.0f} microseconds")


if __name__ == "__main__":
    main()
