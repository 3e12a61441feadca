"""Compares a compiled text op with its reference."""

import numpy as np
import torch
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from temporal_fast import use_backend

ANY_CHARACTER = st.characters(exclude_categories=())
"""Lone surrogates and NULs too."""


def texts_of(*pieces):
    """Batches of texts that are made of these pieces and of any characters."""
    piece = st.one_of(st.sampled_from(pieces), st.sampled_from(pieces), ANY_CHARACTER)
    return st.lists(st.lists(piece, max_size=60).map("".join), max_size=5)


class TextOpLog(TorchDispatchMode):
    """Collects the names of the compiled text ops that are called inside it."""

    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        namespace, _, name = func.name().partition("::")
        if namespace == "temporal_fast_text":
            self.names.add(name)
        return func(*args, **(kwargs or {}))


def assert_matches_reference(op, *arguments, rtol=0.0, atol=0.0):
    """Runs the C++ on one thread and on three, and gives its result."""
    with use_backend("reference"), TextOpLog() as log:
        expected = op(*arguments)
    assert not log.names
    threads, results = torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            with use_backend("native"), TextOpLog() as log:
                results.append(op(*arguments))
            assert log.names == {op.__name__.lstrip("_")}
    finally:
        torch.set_num_threads(threads)
    parts = [result if isinstance(result, tuple) else (result,) for result in (expected, *results)]
    for wanted, one, three in zip(*parts, strict=True):
        assert (one.shape, one.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_array_equal(one, three)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(one, wanted, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(one, wanted)
    return results[0]
