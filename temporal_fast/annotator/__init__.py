"""From raw text to a `Document` with tags, heads, events, times and temporal links."""

from ._annotator import Annotator, warn_if_different
from ._evaluate import evaluate_annotator
from ._inputs import is_single
from ._network import PENN_TAGS, Sizes
from ._predict import Encoding
from ._train import train_annotator

__all__ = [
    "PENN_TAGS",
    "Annotator",
    "Encoding",
    "Sizes",
    "evaluate_annotator",
    "is_single",
    "train_annotator",
    "warn_if_different",
]
