"""Which status model to train, and its sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._errors import InputError
from .._models.status_models import JOINT, MODELS

THESIS_BINS = {"news": 15, "forum": 30}
DEFAULT_DOMAIN = "news"
JOINT_PARTS = ("encoder", "path", "grammar", "words", "document")


@dataclass(frozen=True)
class StatusConfig:
    """A status model's settings. The window networks' defaults are those of Hill's thesis.

    Attributes:
        model: "joint", the thesis's "normal", "enriched" or "cnn", or "linear".
        epochs: The most passes over the data; `None` takes the model's own.
        learning_rate: Adam's learning rate; `None` takes the model's own.
        bins: Enriched: position bins by domain, added to 15 for "news" and 30 for "forum".
        vectors: Window networks: a GloVe or word2vec file, or the Hugging Face id or folder of a
            model whose input embeddings to take. The vectors stay frozen.
        window: Window networks: how many tokens are read, centred on the event.
        word_size: The width of word embeddings, unless `vectors` gives them.
        tag_size: The width of tag embeddings.
        hidden_size: The BiLSTM's width in each direction; the CNN has twice as many filters.
        hops: How many attention vectors pool the window.
        context_dropout: The fraction of the context network's activations that is dropped.
        classifier_dropout: The fraction of the classifier's input that is dropped.
        width: Joint: the width of an event's vector.
        neutral: Joint: predict with only what all corpora share, and none's own conventions.
        without: Joint: parts to leave out, from `JOINT_PARTS`.
        encoder: The Hugging Face id or folder of an encoder that takes the joint model's place.
        rules: Whether rules add the events that the annotator misses, and overrule the model where
            the grammar leaves no doubt, as in "if the talks fail". They ignore your labels.
    """

    model: str = JOINT
    epochs: int | None = None
    learning_rate: float | None = None
    bins: Mapping[str, int] = field(default_factory=dict)
    vectors: str | None = None
    window: int = 15
    word_size: int = 300
    tag_size: int = 20
    hidden_size: int = 50
    hops: int = 4
    context_dropout: float = 0.3
    classifier_dropout: float = 0.5
    width: int = 64
    neutral: bool = False
    without: tuple[str, ...] = ()
    encoder: str | None = None
    rules: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "without", tuple(self.without))
        object.__setattr__(self, "vectors", str(self.vectors) if self.vectors else None)
        object.__setattr__(self, "encoder", str(self.encoder) if self.encoder else None)
        sizes = ("word_size", "tag_size", "hidden_size", "hops")
        dropouts = ("context_dropout", "classifier_dropout")
        rules = {
            "model": (self.model in MODELS, "one of " + ", ".join(MODELS)),
            "encoder": (
                not self.encoder or self.model == JOINT,
                f"unset for the {self.model} model",
            ),
            "epochs": (self.epochs is None or self.epochs >= 1, "at least 1"),
            "learning_rate": (self.learning_rate is None or self.learning_rate > 0, "above 0"),
            "bins": (all(count >= 1 for count in self.bins.values()), "at least 1 a domain"),
            "window": (self.window >= 1 and self.window % 2 == 1, "odd and positive"),
            "width": (self.width >= 2 and self.width % 2 == 0, "even and positive"),
            "without": (set(self.without) <= set(JOINT_PARTS), "among " + ", ".join(JOINT_PARTS)),
            **{name: (getattr(self, name) >= 1, "at least 1") for name in sizes},
            **{name: (0 <= getattr(self, name) < 1, "from 0 to below 1") for name in dropouts},
        }
        for name, (holds, rule) in rules.items():
            if not holds:
                raise InputError(f"{name} must be {rule}, not {getattr(self, name)!r}")

    @property
    def reads_encoder(self) -> bool:
        """Whether the model takes the annotator's hidden states as input."""
        return self.model == JOINT and not self.encoder and "encoder" not in self.without
