"""Says when autocast on a CPU makes the LSTM multiply in bfloat16."""

import torch

from ..._kernel_support.checks import autocasting
from .choice import LIBRARIES

# Elsewhere the kernels give the same format, but more slowly than float32.
HAS_BFLOAT16 = "bfloat16" in LIBRARIES.fast_precisions
# torch's own products, unlike ours, can use Intel's matrix unit.
HAS_AMX = torch.cpu._is_amx_tile_supported()


def rounds_products(device: torch.device) -> bool:
    return HAS_BFLOAT16 and _asks_for_bfloat16(device)


def torch_rounds_products(device: torch.device) -> bool:
    """Whether a product that torch runs for us is left in autocast's bfloat16."""
    return (HAS_BFLOAT16 or HAS_AMX) and _asks_for_bfloat16(device)


def _asks_for_bfloat16(device: torch.device) -> bool:
    is_casting = device.type == "cpu" and autocasting(device)
    return is_casting and torch.get_autocast_dtype("cpu") == torch.bfloat16
