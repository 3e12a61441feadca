"""The device under test: its clock, its memory, its peak rates and its description."""

import ctypes
import functools
import gc
import importlib.metadata
import os
import platform
import re
import time
from pathlib import Path

import torch

from temporal_fast import ops

GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")
# By default not bfloat16, which cuDNN's LSTM, the peer to beat, lacks before 9.13.
_GPU_DTYPE = getattr(torch, os.environ.get("TEMPORAL_FAST_BENCH_DTYPE", "float16"))
DTYPE = _GPU_DTYPE if GPU else torch.float32
# As few calls as give a result: for checking that the benchmarks run, not for figures.
BRIEF = os.environ.get("TEMPORAL_FAST_BENCH_BRIEF") == "1"


def synchronize():
    if GPU:
        torch.cuda.synchronize()


def seconds_of(run):
    synchronize()
    start = time.perf_counter()
    run()
    synchronize()
    return time.perf_counter() - start


def warm_allocator():
    """Keeps freed memory in the process, or peers with large temporaries pay for page faults."""
    trim_threshold, mmap_max = -1, -4
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(trim_threshold, -1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def peak_bytes(run):
    """The most memory that a call adds, results included; `None` where it cannot be measured."""
    if GPU:
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        run()
        return torch.cuda.max_memory_allocated() - before
    # Resident pages, since torch's allocator does not see the scratch space of C++ code.
    try:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets this process's high-water mark
    except (AttributeError, OSError, TypeError):
        return None
    before = _resident_bytes("VmRSS")
    result = run()
    peak = _resident_bytes("VmHWM")
    del result
    return max(peak - before, 0)


def _resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@functools.cache
def machine_rates():
    """The best matrix-product rate and copy bandwidth (bytes read plus written), a second."""
    side, count = (8192, 2**29) if GPU else (1024, 2**26)
    a, b, product = torch.randn(3, side, side, device=DEVICE, dtype=DTYPE)
    source, copy = torch.ones(2, count, device=DEVICE, dtype=DTYPE)
    gc.collect()
    # Over seconds, since a shared machine can be slow for longer than a few calls take.
    calls = 5 if BRIEF else 200
    products = min(seconds_of(lambda: torch.mm(a, b, out=product)) for _ in range(calls))
    copies = min(seconds_of(lambda: copy.copy_(source)) for _ in range(calls // 5))
    return {"flops": 2 * side**3 / products, "bytes": 2 * source.nbytes / copies}


def describe():
    packages = ("temporal_fast", "torch", "triton", "torch_geometric", "spacy")
    return {
        "device": torch.cuda.get_device_name() if GPU else _processor(),
        "dtype": str(DTYPE).removeprefix("torch."),
        "threads": torch.get_num_threads(),
        "instruction_set": ops.backend_report()["instruction_set"],
        "versions": {name: version for name in packages if (version := _version(name))},
        "rates": machine_rates(),
    }


def _processor():
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return found[1] if found else "CPU"


def _version(package):
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None
