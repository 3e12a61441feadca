"""Named tensors made ready for a safetensors file, and their digest."""

import hashlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor


def detached(tensors: Mapping[str, Any]) -> dict[str, Tensor]:
    """Contiguous CPU copies of tensors or arrays; safetensors refuses any that share memory."""
    return {
        name: torch.as_tensor(value)
        .detach()
        .to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, value in tensors.items()
    }


def digest(text: str, tensors: Mapping[str, Tensor]) -> str:
    """A SHA-256 of `text` and of the names, types, shapes and values of CPU tensors."""
    summary = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        summary.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        if tensor.numel():
            summary.update(tensor.flatten().view(torch.uint8).numpy().data)
    return summary.hexdigest()
