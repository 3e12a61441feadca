"""This process's place in a `torchrun` launch, and the messages between its processes."""

import atexit
import os
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed

Value = TypeVar("Value")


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
        # Loading a large corpus can keep one process from the next collective for hours.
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
    # Unlike `barrier`, this needs no GPU where the group also serves the CPU.
    from_main_process(gather_on_main_process(None))


def from_main_process(value: Value) -> Value:
    """The main process's `value`, in every process."""
    values = [value]
    if join_processes():
        distributed.broadcast_object_list(values, 0)
    return values[0]


def gather_on_main_process(value: Value) -> list[Value]:
    """In the main process, every process's `value`; elsewhere nothing."""
    if not join_processes():
        return [value]
    values = [value] * world()[1] if is_main_process() else None
    distributed.gather_object(value, values, 0)
    return values or []
