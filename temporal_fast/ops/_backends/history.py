"""Remembers which backend a thread had chosen when it made each autograd node.

Activation checkpointing runs a forward pass again during the backward pass, by which time the
`use_backend` block may have ended. Both runs must take the same backend.
"""

import bisect
import threading

import torch

from ..._kernel_support.torch_compat import (
    backward_pass,
    has_saved_tensor_hooks,
    next_node_number,
    running_node_number,
)

_MOST_CHANGES = 4096


class BackendHistory:
    """One thread's changes of backend. Autograd numbers a thread's nodes in order."""

    def __init__(self, backend: str) -> None:
        self._changes = [(0, backend)]

    def record(self, backend: str) -> None:
        # A choice made inside a checkpointed function is made again when that function reruns.
        if in_backward() or has_saved_tensor_hooks():
            return
        next_node = next_node_number()
        if self._changes[-1][0] == next_node:
            self._changes.pop()
        self._changes.append((next_node, backend))
        del self._changes[:-_MOST_CHANGES]

    def backend_of_running_node(self) -> str | None:
        """`None` if no node is running, or if it is older than what is remembered."""
        node = running_node_number()
        if node is None:
            return None
        count = bisect.bisect(self._changes, node, key=lambda change: change[0])
        return self._changes[count - 1][1] if count else None


def in_backward() -> bool:
    return backward_pass() >= 0


_MAIN_HISTORY = BackendHistory("auto")


class Choice(threading.local):
    """The backend that each thread asks for."""

    def __init__(self) -> None:
        self.backend = "auto"
        self.made_in_pass = -1
        thread = threading.current_thread()
        self._history = (
            _MAIN_HISTORY if thread is threading.main_thread() else BackendHistory("auto")
        )
        # A GPU's backward pass runs on a thread that autograd started, and that made no nodes.
        is_foreign = isinstance(thread, threading._DummyThread)
        self._replayed = _MAIN_HISTORY if is_foreign else self._history

    def change(self, backend: str, made_in_pass: int | None = None) -> None:
        self.backend = backend
        if not torch.compiler.is_compiling():
            self.made_in_pass = backward_pass() if made_in_pass is None else made_in_pass
            self._history.record(backend)
            if not in_backward():
                self._replayed = self._history

    def current(self) -> str:
        """In a backward pass, what its forward pass had, unless the choice was made since."""
        if torch.compiler.is_compiling() or backward_pass() == self.made_in_pass:
            return self.backend
        return self._replayed.backend_of_running_node() or self.backend
