"""This process's place in a `torchrun` launch, and the messages between its processes."""

import atexit
import json
import os
from datetime import timedelta
from typing import Any

import torch
from torch import distributed


def world() -> tuple[int, int]:
    """This process's rank and the number of processes."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1


def processes_here() -> int:
    """The number of the launch's processes on this machine."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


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
        # NCCL refuses two processes on one GPU.
        use_nccl = distributed.is_nccl_available() and torch.cuda.device_count() >= processes_here()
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
    """The CPU, unless the user made a group that serves only GPUs, as torch's default does."""
    served = [entry.partition(":")[0] for entry in distributed.get_backend_config().split(",")]
    return torch.device("cpu" if "cpu" in served else served[0])
