"""What the benchmarks share. `conftest.py` offers the `compare` and `record` fixtures."""

from ._comparison import Contender, captured, forward_backward, forward_only
from ._machine import BRIEF, DEVICE, DTYPE, GPU, machine_rates

__all__ = [
    "BRIEF",
    "DEVICE",
    "DTYPE",
    "GPU",
    "Contender",
    "captured",
    "forward_backward",
    "forward_only",
    "machine_rates",
]
