"""Intercepts the Triton launches."""

import contextlib
from unittest import mock

from triton.runtime.jit import KernelInterface


@contextlib.contextmanager
def intercepted(handle):
    """Each launch calls `handle(kernel, grid, arguments, constants)` instead."""

    def with_grid(kernel, grid):
        return lambda *arguments, **constants: handle(kernel, grid, arguments, constants)

    with mock.patch.object(KernelInterface, "__getitem__", with_grid):
        yield


def name_of(kernel):
    return kernel.fn.__name__.removesuffix("_kernel")


@contextlib.contextmanager
def recorded():
    """Gives the list of the names of the kernels that run, in order."""
    names = []

    def handle(kernel, grid, arguments, constants):
        kernel.run(*arguments, grid=grid, warmup=False, **constants)
        names.append(name_of(kernel))

    with intercepted(handle):
        yield names
