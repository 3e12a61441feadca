"""Choosing a device, and moving batches to it."""

import copy
import dataclasses
import inspect
import os
import re
import warnings
from collections.abc import Callable
from typing import Any

import torch

from .._errors import InputError, TemporalFastWarning
from ..ops._backends.choice import fallback_reason


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for; for `None` or "auto", this process's GPU if torch can run on it.

    The processes of a launch take the GPUs in turn, so several may share one.
    """
    is_automatic = device is None or device == "auto"
    if device is None or is_automatic:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(device)
    except RuntimeError:
        chosen = None
    if chosen is None or chosen.type not in ("cpu", "cuda", "mps"):
        raise InputError(f"unknown device {str(device)!r}: use auto, cpu, cuda, cuda:N or mps")
    if chosen.type == "cpu":
        return chosen
    if not torch.get_device_module(chosen).is_available():
        raise InputError(f"device {chosen} is not available: torch {torch.__version__} sees no GPU")
    if chosen.type == "cuda":
        chosen = _numbered_gpu(chosen.index)
        if reason := _missing_code(chosen):
            if not is_automatic:
                raise InputError(f"device {chosen} is not available: {reason}")
            warnings.warn(f"using the CPU: {reason}", TemporalFastWarning, stacklevel=2)
            return torch.device("cpu")
    if reason := fallback_reason(chosen):
        message = f"{chosen} runs plain PyTorch in place of the kernels: {reason}"
        warnings.warn(message, TemporalFastWarning, stacklevel=2)
    return chosen


def _missing_code(gpu: torch.device) -> str | None:
    """Why this build of torch cannot run on an NVIDIA GPU, if it cannot."""
    built = re.findall(r"(sm|compute)_(\d+)(a?)", " ".join(torch.cuda.get_arch_list()))
    if not built:
        return None
    found = torch.cuda.get_device_properties(gpu)
    capability = 10 * found.major + found.minor
    for kind, number, exact in built:
        # Machine code runs on the later GPUs of its generation, and PTX on all later ones.
        fits = int(number) <= capability and (kind == "compute" or int(number) // 10 == found.major)
        if int(number) == capability or (fits and not exact):
            return None
    return (
        f"torch {torch.__version__} has no code for the GPU's compute capability, "
        f"{found.major}.{found.minor}; install a build of torch that has"
    )


def _numbered_gpu(index: int | None) -> torch.device:
    count = torch.cuda.device_count()
    if index is None:
        index = int(os.environ.get("LOCAL_RANK") or torch.cuda.current_device()) % count
    if index >= count:
        raise InputError(f"device cuda:{index} is not available: torch sees {count} GPU(s)")
    return torch.device("cuda", index)


def map_fields(value: Any, function: Callable[[Any], Any]) -> Any:
    """A copy of a tuple, list, dict or object with `function` applied to each thing it holds."""
    if isinstance(value, dict):
        return {key: function(item) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(function, value))
    if isinstance(value, tuple | list):
        return type(value)(map(function, value))
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = [*getattr(value, "__dict__", ()), *getattr(type(value), "__slots__", ())]
    mapped = copy.copy(value)
    for name in names:
        object.__setattr__(mapped, name, function(getattr(value, name)))
    return mapped


def to_device(batch: Any, device: torch.device) -> Any:
    """Moves a batch made on the CPU to `device` without waiting for the GPU.

    A batch is a tensor, an object with a `to` method, or a tuple, list, dict or dataclass of these.
    """
    if device.type == "cpu":
        return batch
    if isinstance(batch, torch.Tensor):
        pinned = batch.pin_memory() if batch.is_cpu and device.type == "cuda" else batch
        return pinned.to(device, non_blocking=True)
    if hasattr(batch, "to"):
        if "non_blocking" in inspect.signature(batch.to).parameters:
            return batch.to(device, non_blocking=True)
        return batch.to(device)
    if isinstance(batch, tuple | list | dict) or dataclasses.is_dataclass(batch):
        return map_fields(batch, lambda item: to_device(item, device))
    return batch
