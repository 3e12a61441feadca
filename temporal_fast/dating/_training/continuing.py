"""Where the further training of a dater starts."""

from collections.abc import Collection
from typing import Any

import torch

from ..._errors import InputError
from .._members.ensemble import Members
from .recipe import Recipe
from .train import Trained

SHAPE = ("preset", "members", "bin_years", "yearly_from", "network", "vectors")
"""The options that a trained model cannot change."""


def starting_point(
    old: Trained, options: dict[str, Any], fixed: Collection[str], device: torch.device
) -> tuple[Trained, Recipe]:
    """A copy to train further, so that the two daters share no network, and its recipe."""
    for name in fixed:
        if options.get(name) is not None:
            raise InputError(f"a trained model keeps its {name}; leave that option out")
    recipe = Recipe(**{**options, "device": options.get("device") or device})
    config, arrays = old.members.export()
    members = Members.restore(config, {key: torch.as_tensor(a) for key, a in arrays.items()})
    return old._replace(members=members), recipe
