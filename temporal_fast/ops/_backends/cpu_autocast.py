"""Says when autocast on a CPU makes the LSTM multiply in bfloat16."""

import torch

from ..._kernel_support.checks import autocasting
from .choice import LIBRARIES

# Without the instruction the kernels give the same format, but more slowly than float32.
HAS_BFLOAT16 = "bfloat16" in LIBRARIES.native_precisions


def rounds_products(device: torch.device) -> bool:
    if not (HAS_BFLOAT16 and device.type == "cpu" and autocasting(device)):
        return False
    return torch.get_autocast_dtype("cpu") == torch.bfloat16
