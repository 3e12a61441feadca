"""From raw text to a `Document` with tags, heads, events, times and temporal links."""

from ._annotation import LAYERS, Annotation, Encoding
from ._annotator import DEFAULT_MODEL, Annotator
from ._evaluate import evaluate_annotator
from ._network.network import PENN_TAGS, Sizes
from ._training.train import train_annotator

__all__ = [
    "DEFAULT_MODEL",
    "LAYERS",
    "PENN_TAGS",
    "Annotation",
    "Annotator",
    "Encoding",
    "Sizes",
    "evaluate_annotator",
    "train_annotator",
]
