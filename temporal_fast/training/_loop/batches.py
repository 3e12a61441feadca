"""Builds an epoch's batches, in this process or in workers that keep ahead of the step."""

import io
import pickle
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from ..._errors import InputError

Collate = Callable[[Any], Any]


class Order(NamedTuple):
    """A batch to build: this process's examples, and the seed of its step."""

    indices: Sequence[int]
    seed: int


def built_ahead(
    orders: Sequence[Order], collate: Collate, workers: int, first_here: int = 0
) -> Generator[bytes | None, None, None]:
    """For each order, what `take` needs. Closing the generator ends the workers.

    They are forked after the `first_here` orders, and inherit what `collate` learnt from those.
    """
    here = min(first_here, len(orders)) if workers else len(orders)
    yield from [None] * here
    if later := orders[here:]:
        yield from DataLoader(
            later,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=partial(_build, collate=collate),
            num_workers=min(workers, len(later)),
            multiprocessing_context="fork",
            generator=torch.Generator(),  # or it would draw from the one that the steps use
        )


def take(order: Order, built: bytes | None, collate: Collate) -> Any:
    """The batch, with torch's generator left as building it here would leave it."""
    if not len(order.indices):
        return None
    if built is None:
        return collate(order.indices)
    batch, generator_state = pickle.loads(built)
    torch.set_rng_state(generator_state)
    return batch


def _build(order: Order, collate: Collate) -> bytes | None:
    torch.default_generator.manual_seed(order.seed)
    try:
        batch = take(order, None, collate)
    except InputError:
        return None  # `take` then raises it as it is, where torch would put a traceback in its text
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump((batch, torch.get_rng_state()))
    return file.getvalue()


class _Pickler(pickle.Pickler):
    """Copies tensors into the message. Sharing each one's memory costs more than a small batch."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not Tensor or value.layout != torch.strided or value.requires_grad:
            return NotImplemented
        dense = torch.empty(value.shape, dtype=value.dtype).copy_(value)
        return _tensor, (dense.view(-1).view(torch.uint8).numpy(), value.dtype, tuple(value.shape))


def _tensor(data: np.ndarray, dtype: torch.dtype, shape: tuple[int, ...]) -> Tensor:
    tensor = torch.empty(shape, dtype=dtype)
    tensor.view(-1).view(torch.uint8).numpy()[:] = data
    return tensor
