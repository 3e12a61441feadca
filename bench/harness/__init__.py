"""What the benchmarks share. `conftest.py` offers the `compare` and `record` fixtures."""

from ._comparison import Contender, Target, forward_backward, forward_only
from ._machine import DEVICE, DTYPE, GPU, machine_rates

__all__ = [
    "DEVICE",
    "DTYPE",
    "GPU",
    "Contender",
    "Target",
    "forward_backward",
    "forward_only",
    "machine_rates",
]
