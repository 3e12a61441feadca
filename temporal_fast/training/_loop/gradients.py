"""The forward and backward pass of one step: eager, across processes, or as a CUDA graph."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from ...ops._backends import first_use
from .._devices import map_fields

Loss = Callable[[Any, Any], Tensor | tuple[Tensor, Tensor | int]]
MAX_GRAPHS = 32


class Gradients:
    """Fills the model's gradients from a batch of `size` examples, and returns the mean loss."""

    def __init__(
        self, model: torch.nn.Module, loss: Loss, device: torch.device, mixed_precision: bool
    ) -> None:
        self.model, self.loss, self.device = model, loss, device
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        self.dtype = None
        if mixed_precision and device.type == "cuda":
            has_bfloat16 = torch.cuda.get_device_capability(device)[0] >= 8
            self.dtype = torch.bfloat16 if has_bfloat16 else torch.float16
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)

    def mean_and_count(self, batch: Any, size: int) -> tuple[Tensor, Tensor | int]:
        # Autocast's cache of weights would outlive a captured graph's replay.
        with torch.autocast(self.device.type, self.dtype, bool(self.dtype), cache_enabled=False):
            result = self.loss(self.model, batch)
        return result if isinstance(result, tuple) else (result, size)

    def __call__(self, batch: Any, size: int) -> Tensor:
        mean, _ = self.mean_and_count(batch, size)
        self.scaler.scale(mean).backward()
        return mean.detach()


class _Shard(torch.nn.Module):
    """One process's share of the summed loss.

    The gradient of `tally` carries the count and the loss through DDP's own all-reduce. It also
    gives a process with no examples something to differentiate, so that it joins that reduction.
    """

    def __init__(self, gradients: Gradients) -> None:
        super().__init__()
        self.model, self.mean_and_count = gradients.model, gradients.mean_and_count
        self.tally = torch.nn.Parameter(gradients.parameters[0].new_zeros(2))

    def forward(self, batch: Any, size: int) -> Tensor:
        if size == 0:
            return self.tally.sum() * 0
        mean, count = self.mean_and_count(batch, size)
        total = mean * count
        return total + self.tally[0] * count + self.tally[1] * total.detach()


class DistributedGradients(Gradients):
    """The gradients of the whole batch's mean loss, however unevenly the processes share it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.shard = _Shard(self)
        self.parallel = DistributedDataParallel(self.shard, find_unused_parameters=True)

    def __call__(self, batch: Any, size: int) -> Tensor:
        self.shard.tally.grad = None
        self.scaler.scale(self.parallel(batch, size)).backward()
        assert self.shard.tally.grad is not None
        count, total = self.shard.tally.grad
        count = torch.where(count > 0, count, 1)
        factor = self.scaler.scale(torch.ones_like(count)) / count
        for parameter in self.parameters:
            if parameter.grad is not None:
                parameter.grad.mul_(factor)
        return total / count


def batch_signature(batch: Any) -> tuple[Hashable, list[Tensor]]:
    """Everything about a batch but its tensors' values, and those tensors."""
    parts: list[Any] = []
    tensors: list[Tensor] = []

    def visit(value: Any) -> Any:
        if isinstance(value, Tensor):
            parts.append((value.shape, value.dtype, value.device))
            tensors.append(value)
        elif isinstance(value, int | float | str | torch.device | torch.dtype | None):
            parts.append(value)
        else:
            parts.append(type(value))
            map_fields(value, visit)
        return value

    visit(batch)
    return tuple(parts), tensors


class _Capture(NamedTuple):
    graph: "torch.cuda.CUDAGraph"
    inputs: list[Tensor]
    loss: Tensor
    gradients: tuple[Tensor | None, ...]


class CapturedGradients(Gradients):
    """Replays a CUDA graph for each batch signature, from the second time that it is met."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.captures: dict[Hashable, _Capture | None] = {}
        self.stream = torch.cuda.Stream(self.device)
        # One pool serves all graphs, because a step uses its gradients before the next replay.
        self.pool = torch.cuda.graph_pool_handle()

    def __call__(self, batch: Any, size: int) -> Tensor:
        # An op that has fallen back reads values, which cannot be captured.
        if first_use.any_failed():
            return super().__call__(batch, size)
        signature, tensors = batch_signature(batch)
        if signature not in self.captures:
            if len(self.captures) == MAX_GRAPHS:
                return super().__call__(batch, size)
            self.captures[signature] = None
            return self._warm_up(batch, size)
        capture = self.captures[signature]
        if capture is None:
            capture = self.captures[signature] = self._capture(batch, size)
        for captured, tensor in zip(capture.inputs, tensors, strict=True):
            captured.copy_(tensor, non_blocking=True)
        capture.graph.replay()
        for parameter, gradient in zip(self.parameters, capture.gradients, strict=True):
            parameter.grad = gradient
        return capture.loss.clone()

    def _warm_up(self, batch: Any, size: int) -> Tensor:
        """An ordinary step on the capture stream, which compiles kernels and makes workspaces."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = super().__call__(batch, size)
        torch.cuda.current_stream().wait_stream(self.stream)
        return loss

    def _capture(self, batch: Any, size: int) -> _Capture:
        batch = _own_copy(batch)
        inputs = batch_signature(batch)[1]
        if not all(tensor.is_cuda for tensor in inputs):
            raise ValueError("cuda_graphs needs every tensor of a batch on the GPU")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self.pool, stream=self.stream):
            mean, _ = self.mean_and_count(batch, size)
            found = torch.autograd.grad(self.scaler.scale(mean), self.parameters, allow_unused=True)
            # Fused Adam and clipping need gradients that are dense and share no memory.
            gradients = tuple(
                None if gradient is None else torch.empty_like(parameter).copy_(gradient)
                for parameter, gradient in zip(self.parameters, found, strict=True)
            )
        return _Capture(graph, inputs, mean.detach(), gradients)


def _own_copy(value: Any) -> Any:
    """A batch whose tensors share no memory, so that each can be overwritten by itself."""
    if isinstance(value, Tensor):
        return value.clone()
    if isinstance(value, int | float | str | torch.device | torch.dtype | None):
        return value
    return map_fields(value, _own_copy)
