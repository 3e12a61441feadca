"""Runs every op on each device and backend here, for `info --check`. It needs only torch."""

import contextlib
import math
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from . import ops
from ._backends.choice import fallback_reason, plain_pytorch
from ._backends.first_use import describe_failure
from ._backends.registry import CUDA_OPS, RULES, TRITON_ONLY
from ._backends.trials import TRIALS, Draw, Trial, error_of, outputs_of, tolerance

# What `Draw.size` is, by the type of device: about 1,200 and 9,500 nodes.
CPU_SIZE, GPU_SIZE = 32, 256
TIMINGS = 7
_GPU_DTYPES = (torch.float16, torch.bfloat16, torch.float32)
_CHOICES = {"cpp": "native", "triton": "triton", "cuda": "cuda", "pytorch": "auto"}


@dataclass(frozen=True)
class Setting:
    """A backend to check. "pytorch" is what "auto" runs on a device without kernels."""

    device: torch.device
    backend: str
    dtype: torch.dtype

    @property
    def interpreted(self) -> bool:
        return self.backend == "triton" and self.device.type == "cpu"

    @property
    def ops(self) -> list[str]:
        if self.backend == "cuda":
            return list(CUDA_OPS)
        return [op for op in RULES if self.backend == "triton" or op not in TRITON_ONLY]


@dataclass
class Result:
    """One op, forward and backward.

    Attributes:
        error: The largest of its results' and gradients', in norm, relative to float64's;
            `None` if it raised or gave a NaN.
        milliseconds: The median time; `None` where that would say nothing.
        fault: Why the op failed the check, if it did.
    """

    op: str
    device: str
    backend: str
    dtype: str
    tolerance: float
    error: float | None = None
    milliseconds: float | None = None
    pytorch_milliseconds: float | None = None
    fault: str | None = None


def results() -> Iterator[Result]:
    """One by one, so that a crash or an interruption leaves those before it on the screen."""
    for setting in settings():
        for op in setting.ops:
            yield _check(op, setting)


def settings() -> Iterator[Setting]:
    cpu = torch.device("cpu")
    yield Setting(cpu, "cpp" if _can_run("auto", cpu) else "pytorch", torch.float32)
    if _can_run("triton", cpu):
        yield Setting(cpu, "triton", torch.float32)
    for index in range(torch.cuda.device_count()):
        gpu = torch.device("cuda", index)
        backends = [name for name in ("triton", "cuda") if _can_run(name, gpu)]
        yield from (Setting(gpu, name, dtype) for name in backends for dtype in _GPU_DTYPES)
        if "triton" not in backends:
            yield from (Setting(gpu, "pytorch", dtype) for dtype in (torch.float16, torch.float32))
    if torch.mps.is_available():
        yield Setting(torch.device("mps"), "pytorch", torch.float32)


def _can_run(backend: str, device: torch.device) -> bool:
    with ops.use_backend(backend):
        return fallback_reason(device, CUDA_OPS[0]) is None


def _check(op: str, setting: Setting) -> Result:
    device, dtype, choice = setting.device, setting.dtype, _CHOICES[setting.backend]
    dtype_name = str(dtype).removeprefix("torch.")
    result = Result(op, str(device), setting.backend, dtype_name, tolerance(device, dtype))
    size = 1 if setting.interpreted else CPU_SIZE if device.type == "cpu" else GPU_SIZE

    def draw() -> Draw:
        return Draw(device, dtype, size, gradients=True)

    try:
        error = error_of(TRIALS[op], choice, draw())
        result.error = error if math.isfinite(error) else None
        if error > result.tolerance:
            result.fault = "it disagrees with the reference"
        if not setting.interpreted:
            result.milliseconds = _milliseconds(TRIALS[op], draw(), ops.use_backend(choice))
        if not setting.interpreted and setting.backend != "pytorch":
            result.pytorch_milliseconds = _milliseconds(TRIALS[op], draw(), plain_pytorch())
    except Exception as failure:
        result.fault = describe_failure(failure)
    return result


def _milliseconds(trial: Trial, draw: Draw, backend: contextlib.AbstractContextManager) -> float:
    call, times = trial(draw), []
    with backend:
        # The first call compiles and tunes.
        for _ in range(TIMINGS + 1):
            start = time.perf_counter()
            outputs = outputs_of(call)
            pulls = [output.detach() for output in outputs]
            torch.autograd.grad(outputs, draw.leaves, pulls, allow_unused=True)
            if draw.device.type != "cpu":
                torch.accelerator.synchronize(draw.device)
            times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])
