"""Which daters are compared, and how they are trained."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._errors import InputError
from .._members.networks import PAPER_CONFIG, NetworkConfig

TITLES = {
    "burstysim": "BurstySimDater",
    "maxent": "MaxEnt-Joint",
    "svm": "TF-IDF + SVM",
    "t-gcn": "T-GCN of NeuralDater",
    "s-gcn": "S-GCN of NeuralDater",
    "neuraldater": "NeuralDater",
    "attentive-neuraldater": "Attentive NeuralDater",
    "oe-gcn": "OE-GCN",
    "ac-gcn": "AC-GCN",
    "ad3": "AD3",
}
AD3_MEMBERS = ("ac-gcn", "oe-gcn")


@dataclass(frozen=True)
class ComparisonSettings:
    """The settings of `compare_daters`; by default, the paper's.

    Attributes:
        models: Names from `TITLES`. "ad3" brings its two members with it.
        network: The settings of every network.
        epochs: The most passes over the training documents.
        patience: A network stops after this many epochs with no better validation accuracy.
        seeds: Each network is trained once with each seed.
        split_seed: Fixes the split of a corpus that comes without one.
        max_tokens: If given, longer documents are left out of every split. The authors use 800.
        bin_width: The years in a class; by default the fewest that make at most 64 classes.
        mask_datelines: Whether datelines are hidden from the models.
    """

    models: Sequence[str] = tuple(TITLES)
    network: NetworkConfig = PAPER_CONFIG
    epochs: int = 20
    patience: int = 3
    seeds: Sequence[int] = (0,)
    split_seed: int = 0
    max_tokens: int | None = None
    bin_width: int | None = None
    mask_datelines: bool = True

    def __post_init__(self) -> None:
        wanted = {*self.models, *(AD3_MEMBERS if "ad3" in self.models else ())}
        if unknown := sorted(wanted - set(TITLES)):
            raise InputError(f"unknown model {unknown[0]!r}; choose from {', '.join(TITLES)}")
        if not wanted or not self.seeds:
            raise InputError("a comparison needs at least one model and one seed")
        object.__setattr__(self, "models", tuple(name for name in TITLES if name in wanted))
        object.__setattr__(self, "seeds", tuple(dict.fromkeys(self.seeds)))
