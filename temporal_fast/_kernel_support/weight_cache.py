"""Keeps what was computed from a CPU tensor for as long as its values stay the same.

A tensor's version counter misses writes through `.data` and those of fused optimisers. Its
storage's copy-on-write mark misses none: torch clears the mark whenever it hands out a writable
pointer. While no copy exists, the mark costs no memory and clearing it moves nothing.
"""

import contextlib
import ctypes
import threading
import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .torch_compat import is_copy_on_write, lazy_clone

_LOCK = threading.Lock()


@dataclass
class _View:
    checksum: int
    is_current: bool = True
    cache: dict[Hashable, Any] = field(default_factory=dict)


def cache_of(weight: Tensor) -> dict[Hashable, Any]:
    """A dict for values computed from `weight`. Once that has changed, it is a new, empty one.

    The dict lives on the weight's storage, so no value in it may refer to the weight.
    """
    views = vars(weight.untyped_storage()).setdefault("temporal_fast_views", {})
    key = weight.storage_offset(), weight.shape, weight.stride()
    view = views.get(key)
    if view is not None and view.is_current and is_copy_on_write(weight):
        return view.cache
    with _LOCK:
        if not is_copy_on_write(weight):
            for other in views.values():
                other.is_current = False
            # Shared, mapped and NumPy memory cannot be marked, and is read at every call.
            with contextlib.suppress(RuntimeError):
                lazy_clone(weight.detach())
        checksum = _checksum(weight)
        if view is None or view.checksum != checksum:
            view = views[key] = _View(checksum)
        view.is_current = True
        return view.cache


def _checksum(weight: Tensor) -> int:
    # Of a copy, because `data_ptr` takes a writable pointer. The ops must work without NumPy.
    copy = weight.detach().clone(memory_format=torch.contiguous_format)
    return zlib.crc32((ctypes.c_char * copy.nbytes).from_address(copy.data_ptr()))
