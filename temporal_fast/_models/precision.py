"""The number format that a model predicts in. Its own weights stay in float32."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

import torch
from torch.nn import Module
from torch.nn.utils import parametrize

from .. import nn
from .._errors import InputError
from .._kernel_support.packing import PACKED_PRECISIONS, Rounding
from ..nn._quantized_layers import set_rounding
from ..ops._backends.choice import LIBRARIES, choose
from .settings import standard_settings

Network = TypeVar("Network", bound=Module)

AUTO, FLOAT32 = "auto", "float32"
# Smaller layers are output heads, which take little time and lose the most by rounding.
_FEWEST_WEIGHTS = 8192
_COPIES: WeakKeyDictionary[Module, dict[str, tuple[list[Module], Module]]] = WeakKeyDictionary()


def working_precisions(device: torch.device) -> tuple[str, ...]:
    if device.type == "cpu":
        return (FLOAT32, "bfloat16", "int8")
    if device.type != "cuda":
        return (FLOAT32,)
    if torch.cuda.get_device_capability(device)[0] < 8:
        return (FLOAT32, "float16")
    return (FLOAT32, "float16", "bfloat16")


@dataclass(frozen=True)
class Precision:
    """What the caller asked for, and the kinds of device on which "auto" leaves float32.

    By default that is a GPU alone: what int8 costs a newly trained model has not been measured.
    """

    asked: str = AUTO
    lowered_on: tuple[str, ...] = ("cuda",)

    def check(self, device: torch.device) -> None:
        if self.asked not in (working := (AUTO, *working_precisions(device))):
            raise InputError(
                f"the precision {self.asked!r} does not work on {device}; "
                f"choose one of {', '.join(working)}"
            )

    def on(self, device: torch.device) -> str:
        """The format that runs on `device`."""
        self.check(device)
        if self.asked != AUTO:
            return self.asked
        if device.type not in self.lowered_on:
            return FLOAT32
        if device.type == "cuda":
            return "float16"
        is_fast = "int8" in LIBRARIES.fast_precisions and choose("bilstm", device) == "cpp"
        return "int8" if is_fast else FLOAT32

    @property
    def for_annotator(self) -> str:
        """A model that stays in float32 everywhere keeps its annotator there too."""
        return FLOAT32 if self.asked == AUTO and not self.lowered_on else self.asked

    @contextmanager
    def predicting(self, network: Network, device: torch.device) -> Iterator[Network]:
        """Gives the network to call: in evaluation mode, without gradients, in this precision.

        On a GPU its results may come in half precision, so call `float` on them.
        """
        name = self.on(device)
        with standard_settings(), torch.no_grad(), _evaluating(network):
            if name == FLOAT32:
                yield network
            elif device.type == "cpu" and name in PACKED_PRECISIONS:
                yield _packed(network, name)
            else:
                # Autocast's cache of cast weights would outlive this block in a caller's autocast.
                with torch.autocast(device.type, getattr(torch, name), cache_enabled=False):
                    yield network


@contextmanager
def _evaluating(network: Module) -> Iterator[None]:
    if not network.training:
        yield
        return
    try:
        network.eval()
        yield
    finally:
        network.train()


def _packed(network: Network, name: str) -> Network:
    """The network's copy in `name`, which is made again if a layer has been replaced."""
    copies, layers = _COPIES.setdefault(network, {}), [*network.modules()][1:]
    if name not in copies or copies[name][0] != layers:
        copies[name] = layers, _with_packed_layers(network, name)
    return cast(Network, copies[name][1])


def _with_packed_layers(module: Network, name: str) -> Network:
    """A shallow copy. It shares every parameter, so it follows any change to them."""
    if parametrize.is_parametrized(module):
        return module
    result = copy.copy(module)
    is_large = (
        type(module) is torch.nn.Linear
        and cast(torch.Tensor, module.weight).numel() >= _FEWEST_WEIGHTS
    )
    if is_large or type(module) is nn.BiLSTM:
        # These layers read embeddings and states, and their scores were measured without a guard.
        set_rounding(result, Rounding(name, guarded=False))
    result._modules = {
        key: None if child is None else _with_packed_layers(child, name)
        for key, child in module._modules.items()
    }
    return result
