"""Which daters are compared, and how they are trained."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._errors import InputError
from .._members.networks import PAPER_CONFIG, NetworkConfig
from .._members.registry import PAPER_MEMBERS, TITLES  # noqa: F401

MODELS = (
    *("burstysim", "maxent", "svm", "t-gcn", "s-gcn", "neuraldater", "attentive-neuraldater"),
    *("oe-gcn", "ac-gcn", "ad3"),
)


@dataclass(frozen=True)
class ComparisonSettings:
    """The settings of `compare_daters`; by default, the paper's.

    Attributes:
        models: Any of the default ones. "ad3" brings its two members with it.
        network: The settings of every network.
        epochs: The most passes over the training documents.
        patience: A network stops after this many epochs with no better validation accuracy.
        seeds: Each network is trained once with each seed.
        split_seed: Fixes the split of a corpus that comes without one.
        max_tokens: If given, longer documents are left out of every split. The authors use 800.
        bin_width: Another name for `bin_years`.
        mask_datelines: Whether datelines are hidden from the models.
        bin_years: The years in a class; by default the fewest that make at most 64 classes.
    """

    models: Sequence[str] = MODELS
    network: NetworkConfig = PAPER_CONFIG
    epochs: int = 20
    patience: int = 3
    seeds: Sequence[int] = (0,)
    split_seed: int = 0
    max_tokens: int | None = None
    bin_width: int | None = None
    mask_datelines: bool = True
    bin_years: int | None = None

    def __post_init__(self) -> None:
        wanted = {*self.models, *(PAPER_MEMBERS if "ad3" in self.models else ())}
        if unknown := sorted(wanted - set(MODELS)):
            raise InputError(f"unknown model {unknown[0]!r}; choose from {', '.join(MODELS)}")
        if not wanted or not self.seeds:
            raise InputError("a comparison needs at least one model and one seed")
        if None not in (self.bin_years, self.bin_width) and self.bin_years != self.bin_width:
            raise InputError("bin_years and bin_width are one setting; give only one of them")
        object.__setattr__(self, "models", tuple(name for name in MODELS if name in wanted))
        object.__setattr__(self, "seeds", tuple(dict.fromkeys(self.seeds)))
