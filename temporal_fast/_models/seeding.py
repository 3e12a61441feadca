"""Building a network from a seed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .settings import standard_settings


@contextmanager
def seeded(seed: int = 0) -> Iterator[None]:
    """Fixes the weights made inside, under `standard_settings`. The caller's generator is kept."""
    with standard_settings(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield
