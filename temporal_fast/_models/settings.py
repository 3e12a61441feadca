"""Keeping the caller's global torch settings away from a model.

The context manager also works as a decorator. Never hold it across a `yield`: the caller's code
would run inside it.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


class _Float32Default:
    """The default dtype belongs to the process, so the last thread to leave gives it back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._original = torch.float32

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._original = torch.get_default_dtype()
                torch.set_default_dtype(torch.float32)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._original != torch.float32:
                torch.set_default_dtype(self._original)


_FLOAT32_DEFAULT = _Float32Default()


@contextmanager
def standard_settings() -> Iterator[None]:
    """Float32 CPU tensors, gradients, no autocast, no inference mode."""
    with ExitStack() as stack:
        stack.enter_context(_FLOAT32_DEFAULT)
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for device_type in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        yield
