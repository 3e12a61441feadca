"""The file formats, names and colours of plots."""

import os
from pathlib import Path

from .._errors import InputError

COMPARISON_PICTURES = (
    "lambda.png",
    "mean-error.png",
    "accuracy-by-length.png",
    "accuracy-by-mentions.png",
)
"""The files that a comparison of daters is drawn in."""

STATUS_COLOURS = {"BEFORE": "#0072b2", "OVERLAP": "#e69f00", "AFTER": "#009e73"}
_PICTURES = ("png", "svg", "pdf")


def picture_kind(path: str | os.PathLike[str]) -> str:
    """The format that a picture's file name asks for."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _PICTURES:
        raise InputError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    return kind
