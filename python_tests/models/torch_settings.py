"""Global settings under which a caller may use a model."""

from contextlib import contextmanager

import torch


@contextmanager
def float64_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


TORCH_SETTINGS = {
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "float64": float64_default,
    "inference mode": torch.inference_mode,
}
