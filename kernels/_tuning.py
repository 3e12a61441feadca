"""Chooses among a kernel's few tilings by timing them, once for each GPU.

The first tiling is the default. Another is taken only if it gives the same bits, so results do
not depend on which was faster.
"""

import contextlib
import os
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton
from torch import Tensor

from .._kernel_support import verdicts
from .._kernel_support.gpu import is_capturing, multiprocessors
from ._launch import INTERPRETING, launch

Tiling = dict[str, int]

ENABLED = os.environ.get("TEMPORAL_FAST_AUTOTUNE") != "0" and not INTERPRETING
TIMINGS = 7
# Less than this is within the noise of the timings.
LEAST_GAIN = 1.05

_chosen: dict[tuple[Any, ...], int] = {}


def launch_tuned(
    kernel: Any,
    grid: Callable[[Tiling], tuple[int, ...]],
    tilings: Sequence[Tiling],
    outputs: Sequence[Tensor],
    /,
    **arguments: Any,
) -> None:
    """Like `launch`, with the keywords of the best of `tilings` added.

    Args:
        kernel: It writes only `outputs` and scratch space, and may run many times.
        grid: From a tiling, its grid.
        tilings: Tile sizes, `num_warps` or `num_stages`, none of which changes a sum's order.
        outputs: Compared between the tilings.
        **arguments: The kernel's other arguments. Those in capitals are compiled in.
    """

    def run(tiling: Tiling) -> None:
        launch(kernel, grid(tiling), **tiling, **arguments)

    device = outputs[0].device
    # A launch that leaves multiprocessors idle is bound by the host, and tells nothing.
    if not _may_tune() or grid(tilings[0])[0] < 2 * multiprocessors(device):
        run(tilings[0])
        return
    variant = (kernel.__name__, *(_compiled_in(*argument) for argument in arguments.items()))
    if (device, variant) not in _chosen and not is_capturing(device):
        question = repr((variant, tilings))
        index = verdicts.recall(device, question)
        if index not in range(len(tilings)):
            index = _fastest(run, tilings, outputs)
            verdicts.remember(device, question, index)
        _chosen[device, variant] = int(index)
    run(tilings[_chosen.get((device, variant), 0)])


def _may_tune() -> bool:
    return ENABLED and not torch.are_deterministic_algorithms_enabled()


def _compiled_in(name: str, value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.dtype
    return value if name.isupper() else value is None


def _fastest(
    run: Callable[[Tiling], None], tilings: Sequence[Tiling], outputs: Sequence[Tensor]
) -> int:
    def bits_of(tiling: Tiling) -> list[Tensor]:
        for output in outputs:
            output.zero_()
        run(tiling)
        return [output.view(torch.uint8) for output in outputs]

    expected = [bits.clone() for bits in bits_of(tilings[0])]
    times = {0: _milliseconds(run, tilings[0]) / LEAST_GAIN}
    for index, tiling in enumerate(tilings[1:], 1):
        # Triton reports a failure of one of its passes as a RuntimeError.
        with contextlib.suppress(triton.TritonError, RuntimeError):
            if all(map(torch.equal, bits_of(tiling), expected)):
                times[index] = _milliseconds(run, tiling)
    return min(times, key=times.__getitem__)


def _milliseconds(run: Callable[[Tiling], None], tiling: Tiling) -> float:
    events = [torch.cuda.Event(enable_timing=True) for _ in range(TIMINGS + 1)]
    for event in events:
        run(tiling)
        event.record()
    events[-1].synchronize()
    return statistics.median(map(torch.cuda.Event.elapsed_time, events[:-1], events[1:]))
