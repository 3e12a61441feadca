"""Choosing a device, moving batches to it, and this process's place in a `torchrun` launch."""

import atexit
import copy
import dataclasses
import inspect
import json
import os
import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from .._errors import InputError, TemporalFastWarning
from ..ops._backend import fallback_reason


def world() -> tuple[int, int]:
    """This process's rank and the number of processes."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1


def is_main_process() -> bool:
    """Whether this is the process that writes models and reports progress."""
    return world()[0] == 0


def is_launched_worker() -> bool:
    """Whether this process has joined a group whose main process does the saving for it."""
    return distributed.is_available() and distributed.is_initialized() and not is_main_process()


def join_processes() -> bool:
    """Joins the process group of a `torchrun` launch. Returns whether there are other processes."""
    if world()[1] == 1:
        return False
    if not distributed.is_initialized():
        use_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
        # Loading a large corpus can keep one process from the next meeting for hours.
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if use_nccl else "gloo", timeout=timedelta(days=7)
        )
        atexit.register(_leave_processes)
    return True


def _leave_processes() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


def wait_for_processes() -> None:
    """Returns when every process of the launch has called it."""
    if join_processes():
        distributed.all_reduce(torch.zeros(1, device=_meeting_device()))


def from_main_process(value: Any) -> Any:
    """The main process's `value`, which is plain JSON, in every process."""
    if not join_processes():
        return value
    data = _as_bytes(value)
    size = torch.tensor([len(data)], device=data.device)
    distributed.broadcast(size, 0)
    data = data if is_main_process() else data.new_empty(int(size))
    distributed.broadcast(data, 0)
    return _from_bytes(data)


def gather_on_main_process(value: Any) -> list[Any]:
    """In the main process, every process's `value`, which is plain JSON; elsewhere nothing."""
    if not join_processes():
        return [value]
    data = _as_bytes(value)
    size = torch.tensor([len(data)], device=data.device)
    distributed.all_reduce(size, distributed.ReduceOp.MAX)
    padded = torch.nn.functional.pad(data, (0, int(size) - len(data)), value=ord(" "))
    parts = [torch.empty_like(padded) for _ in range(world()[1])] if is_main_process() else None
    distributed.gather(padded, parts, 0)
    return [_from_bytes(part) for part in parts or ()]


def _as_bytes(value: Any) -> torch.Tensor:
    """JSON, because torch's own collectives for objects unpickle what they receive."""
    data = bytearray(json.dumps(value).encode())
    return torch.frombuffer(data, dtype=torch.uint8).to(_meeting_device())


def _from_bytes(data: torch.Tensor) -> Any:
    return json.loads(data.cpu().numpy().tobytes())


def _meeting_device() -> torch.device:
    return torch.device("cuda" if distributed.get_backend() == "nccl" else "cpu")


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for; for `None` or "auto", this process's GPU if there is one."""
    if device is None or device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(device)
    except RuntimeError:
        chosen = None
    if chosen is None or chosen.type not in ("cpu", "cuda"):
        raise InputError(f"unknown device {str(device)!r}: use auto, cpu, cuda or cuda:N")
    if chosen.type == "cpu":
        return chosen
    if not torch.cuda.is_available():
        raise InputError(f"device {chosen} is not available: torch {torch.__version__} sees no GPU")
    index = chosen.index
    if index is None:
        index = int(os.environ.get("LOCAL_RANK", torch.cuda.current_device()))
    if index >= torch.cuda.device_count():
        count = torch.cuda.device_count()
        raise InputError(f"device cuda:{index} is not available: torch sees {count} GPU(s)")
    chosen = torch.device("cuda", index)
    if reason := fallback_reason(chosen):
        message = f"{chosen} runs the slow reference ops, so the CPU may be faster: {reason}"
        warnings.warn(message, TemporalFastWarning, stacklevel=2)
    return chosen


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
