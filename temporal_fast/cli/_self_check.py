"""Runs every op on each device and backend here, for `info --check`. It needs only torch."""

import contextlib
import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from .. import nn, ops
from .._kernel_support.packing import PACKED_PRECISIONS
from ..ops._backends.choice import fallback_reason, plain_pytorch
from ..ops._backends.first_use import describe_failure
from ..ops._backends.packed import PACKED_KERNELS
from ..ops._backends.registry import CUDA_OPS, OPS, TRITON_ONLY
from ..ops._backends.trials import TRIALS, Draw, Trial, error_of, outputs_of, tolerance

# What `Draw.size` is, by the type of device: about 1,200 and 9,500 nodes.
CPU_SIZE, GPU_SIZE = 32, 256
TIMINGS = 5
_CPU = torch.device("cpu")
_PACKED_WIDTH, _PACKED_TOLERANCE = 128, 0.03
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
        return list(OPS + TRITON_ONLY if self.backend == "triton" else OPS)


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

    def judge(self, error: float) -> None:
        self.error = error if math.isfinite(error) else None
        if not error <= self.tolerance:
            self.fault = "it disagrees with the reference"


def results() -> Iterator[Result]:
    """One by one, so that a crash or an interruption leaves those before it on the screen."""
    for setting in settings():
        for op in setting.ops:
            yield _check(op, setting)
    if _can_run("auto", _CPU):
        for precision in PACKED_PRECISIONS:
            yield from (_check_packed(op, precision) for op in PACKED_KERNELS)


def settings() -> Iterator[Setting]:
    yield Setting(_CPU, "cpp" if _can_run("auto", _CPU) else "pytorch", torch.float32)
    if _can_run("triton", _CPU):
        yield Setting(_CPU, "triton", torch.float32)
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
    with _noting_failure(result):
        # By default cuDNN's LSTM, the fallback, rounds float32 to TF32, which is no fault.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            result.judge(error_of(TRIALS[op], choice, Draw(device, dtype, size, gradients=True)))
        if setting.interpreted:
            return result
        step = _both_passes(TRIALS[op], Draw(device, dtype, size, gradients=True))
        with ops.use_backend(choice):
            result.milliseconds = _milliseconds(step, device)
        if setting.backend != "pytorch":
            with plain_pytorch():
                result.pytorch_milliseconds = _milliseconds(step, device)
    return result


def _check_packed(op: str, precision: str) -> Result:
    """A kernel of `nn.quantize`, which has no backward pass, against its layer in float32."""
    result = Result(op, "cpu", "cpp", precision, _PACKED_TOLERANCE)
    draw = Draw(_CPU, torch.float32, CPU_SIZE, gradients=False)
    offsets, tokens = draw.offsets()
    x, rows = draw.floats(tokens, _PACKED_WIDTH), draw.indices(tokens, tokens)
    inputs = {
        "packed_linear": (x,),
        "packed_lstm": (x, offsets),
        "packed_bilstm": (x, offsets, rows),
    }[op]
    kind = torch.nn.Linear if op == "packed_linear" else nn.BiLSTM
    layer = kind(_PACKED_WIDTH, _PACKED_WIDTH)
    with _noting_failure(result), torch.no_grad():
        with plain_pytorch():
            exact = layer(*inputs)
            result.pytorch_milliseconds = _milliseconds(lambda: layer(*inputs), _CPU)
        packed = nn.quantize(layer, precision)
        result.judge(float((packed(*inputs) - exact).norm() / exact.norm()))
        result.milliseconds = _milliseconds(lambda: packed(*inputs), _CPU)
    return result


@contextlib.contextmanager
def _noting_failure(result: Result) -> Iterator[None]:
    try:
        yield
    except Exception as failure:
        result.fault = describe_failure(failure)


def _both_passes(trial: Trial, draw: Draw) -> Callable[[], object]:
    call = trial(draw)

    def step() -> object:
        outputs = outputs_of(call)
        pulls = [output.detach() for output in outputs]
        return torch.autograd.grad(outputs, draw.leaves, pulls, allow_unused=True)

    return step


def _milliseconds(step: Callable[[], object], device: torch.device) -> float:
    times = []
    # The first call compiles and tunes.
    for _ in range(TIMINGS + 1):
        start = time.perf_counter()
        step()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])
