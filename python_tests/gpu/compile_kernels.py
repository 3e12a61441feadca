"""Compiles what the launchers launch, for a GPU that need not be present.

    python -m python_tests.gpu.compile_kernels CAPABILITY [WORKLOAD...] [--every-tiling]

The launchers run on meta tensors, and Triton specialises each kernel on their real arguments.
Prints one JSON object a kernel. It needs a process of its own, with the interpreter off.
"""

import argparse
import json
import re
import subprocess
import tempfile
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget

from temporal_fast import kernels
from temporal_fast._kernel_support import gpu, verdicts
from temporal_fast.kernels import _tuning

from .launches import intercepted, name_of

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
MULTIPROCESSORS = 108


def _indices(*shape):
    return torch.empty(shape, dtype=torch.int64)


def _graph(types, nodes=3801, edges=14_101):
    return _indices(9, edges), _indices(nodes + 1), _indices(nodes + 1), _indices(types + 1)


def edge_softmax(heads):
    graph = _graph(10)
    weights = kernels.edge_softmax(torch.empty(14_101, heads), *graph)
    kernels.edge_softmax_backward(weights, weights, *graph)


def edge_softmax_aggregate(types, heads, width):
    graph, values = _graph(types), torch.empty(3801, types, heads, width)
    out, weights = kernels.edge_softmax_aggregate(torch.empty(14_101, heads), values, *graph)
    kernels.edge_softmax_aggregate_backward(out, values, weights, *graph)


def graph_attention(heads, width):
    graph, ends, own = _graph(1), torch.empty(3801, heads), torch.empty(14_101, heads)
    weights = kernels.additive_attention(ends, ends, own, *graph, 0.2)
    kernels.additive_attention_backward(weights, weights, ends, ends, own, *graph, 0.2)
    kernels.edge_dropout(own, _indices(1), 0.6)
    rows, values = torch.empty(3801, heads, width), torch.empty(14_101, heads, width)
    for optional in ((None, None), (values, torch.empty(heads, width))):
        scores = kernels.edge_scores(rows, rows, *optional, *graph, 0.2)
        kernels.edge_scores_backward(scores, rows, rows, *optional, *graph, 0.2)
    for rows, per_edge in ((3801, False), (14_101, True)):
        values = torch.empty(rows, 1, heads, width)
        out = kernels.edge_aggregate(weights, values, *graph, per_edge)
        kernels.edge_aggregate_backward(out, weights, values, *graph, per_edge)


def source_attention(width):
    inputs = (torch.empty(3801, width), torch.empty(2, width, width), torch.empty(2, width))
    weights = kernels.source_attention(*inputs, *_graph(11))
    kernels.source_attention_backward(weights, weights, *inputs, *_graph(11))


def graph_conv(types, width, out_width, weighted):
    inputs = (torch.empty(3801, width), torch.empty(types, width, out_width))
    inputs += (torch.empty(types, out_width), torch.empty(14_101, dtype=F32) if weighted else None)
    out = kernels.graph_conv(*inputs, *_graph(types), True)
    kernels.graph_conv_backward(out, out, *inputs, *_graph(types))


def attention_conv(labels, width):
    x, own, attention = torch.empty(3801, width), torch.empty(width, width), torch.empty(2, width)
    weight, bias = torch.empty(2 * labels, width, width), torch.empty(2 * labels, width)
    rest = (torch.empty(2, width, width), attention, *_graph(2 * labels + 1))
    out, *saved = kernels.attention_conv(x, weight, bias, own, torch.empty(width), *rest, True)
    kernels.attention_conv_backward(out, out, *saved, x, weight, own, *rest)


def _keys(width, hops):
    return torch.empty(width, width), torch.empty(width), torch.empty(hops, width)


def attention_pool(width, hops, weights_used):
    inputs = (torch.empty(25_901, width), _indices(65), *_keys(width, hops))
    pooled, weights, keys = kernels.attention_pool(*inputs, False)
    grad_weights = weights if weights_used else None
    kernels.attention_pool_backward(pooled, grad_weights, weights, keys, *inputs)


def head(length, width, hops, dropout):
    features = hops * width + 45
    inputs = (torch.empty(4096, length, width), _indices(4096), *_keys(width, hops))
    inputs += (torch.empty(3, features), torch.empty(3))
    inputs += (torch.empty(4096, features) if dropout else None,)
    logits, weights, keys = kernels.position_attention_logits(*inputs, False)
    kernels.position_attention_logits_backward(logits, None, weights, keys, *inputs)


def bilstm(hidden, batch, lookup):
    table, weight_hh = torch.empty(25_901, 8 * hidden), torch.empty(2, 4 * hidden, hidden)
    rows, offsets = _indices(25_901) if lookup else None, _indices(batch + 1)
    out, gates, cells = kernels.bilstm(table, rows, offsets, weight_hh, True)
    kernels.bilstm_backward(out, gates, cells, rows, offsets, weight_hh, len(table))


def lstm(hidden, batch, directions):
    x, weight_ih = torch.empty(25_901, 300), torch.empty(directions, 4 * hidden, 300)
    offsets, weight_hh = _indices(batch + 1), torch.empty(directions, 4 * hidden, hidden)
    initial = torch.empty(2, directions, batch, hidden)
    out, final, gates, cells = kernels.lstm(x, offsets, weight_ih, None, weight_hh, initial, True)
    kernels.lstm_backward(out, final, gates, cells, offsets, weight_hh, initial)


def with_tf32(workload, *sizes):
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    workload(*sizes)
    torch.backends.cuda.matmul.fp32_precision = "ieee"


WORKLOADS = {
    # The sizes of the papers and the benchmarks.
    "aggregate": (F16, edge_softmax_aggregate, 10, 1, 128),
    "gat": (F16, graph_attention, 8, 8),
    "sources": (F16, source_attention, 128),
    "conv": (F16, graph_conv, 11, 128, 128, True),
    "atgcn": (F16, attention_conv, 5, 128),
    "sgcn": (BF16, graph_conv, 3, 256, 128, False),
    "pool": (F16, attention_pool, 128, 1, False),
    "head": (F16, head, 15, 100, 4, False),
    "head-dropout": (BF16, head, 15, 100, 4, True),
    "lstm-128": (F16, bilstm, 128, 64, True),
    "lstm-64": (BF16, bilstm, 64, 1024, False),
    "lstm-50": (F16, bilstm, 50, 4096, False),
    # The remaining paths and branches.
    "softmax": (BF16, edge_softmax, 3),
    "aggregate-one-type": (F32, edge_softmax_aggregate, 1, 3, 5),
    "conv-float32": (F32, graph_conv, 11, 64, 64, True),
    "atgcn-float32": (F32, attention_conv, 5, 128),
    "atgcn-narrow": (BF16, attention_conv, 1, 7),
    "pool-wide": (BF16, attention_pool, 256, 17, True),
    "pool-float32": (F32, attention_pool, 128, 1, False),
    "pool-tf32": (F32, with_tf32, attention_pool, 7, 2, True),
    "head-long": (F16, head, 30, 7, 1, True),
    "lstm-state": (BF16, lstm, 128, 64, 2),
    "lstm-state-wide": (F16, lstm, 200, 1024, 1),
    "lstm-wide": (F16, bilstm, 200, 1024, False),
    "lstm-float32": (F32, bilstm, 128, 1024, False),
    "lstm-tf32": (F32, with_tf32, bilstm, 7, 64, False),
}


class AbsentGPU:
    """As much of Triton's driver as compiling needs."""

    def __init__(self, capability):
        self.target = GPUTarget("cuda", capability, 32)

    def get_current_target(self):
        return self.target

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def resources(compiled):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compiled.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
    return {
        "shared": compiled.metadata.shared,
        "registers": int(registers),
        "spilled": int(stack),
        "atomics": bool(re.search(r"\b(atom|red)\.", compiled.asm["ptx"])),
    }


def compile_workload(name, every_tiling):
    """The name of each kernel that is launched, and what it compiles to."""
    dtype, workload, *sizes = WORKLOADS[name]
    compiled = {}

    def handle(kernel, grid, arguments, constants):
        binary = kernel.warmup(*arguments, grid=grid, **constants)
        compiled[binary.hash] = name_of(kernel), binary

    def try_tilings(run, tilings, outputs):
        for tiling in tilings if every_tiling else tilings[:1]:
            run(tiling)
        return 0

    torch.set_default_dtype(dtype)
    chip = gpu.Chip(MULTIPROCESSORS, triton.runtime.driver.active.get_current_target().arch)
    with (
        mock.patch.object(gpu, "chip", lambda device: chip),
        mock.patch.multiple(_tuning, _fastest=try_tilings, multiprocessors=lambda device: 0),
        mock.patch.multiple(verdicts, recall=lambda *_: None, remember=lambda *_: None),
        intercepted(handle),
        torch.device("meta"),
    ):
        workload(*sizes)
    return compiled.values()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("capability", type=int)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--every-tiling", action="store_true", help="not only the default one")
    args = parser.parse_args()
    triton.runtime.driver.set_active(AbsentGPU(args.capability))
    for name in args.workloads:
        for kernel, compiled in compile_workload(name, args.every_tiling):
            entry = {"workload": name, "kernel": kernel} | resources(compiled)
            print(json.dumps(entry), flush=True)


if __name__ == "__main__":
    main()
