"""Fused attention and LSTM kernels, document dating and event status for PyTorch."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

# In a checkout this folder shadows the installed package, which alone holds the binaries.
__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "0.2.0"

from ._errors import InputError, TemporalFastWarning

if TYPE_CHECKING:
    from . import nn, ops, reference
    from .annotator import Annotator
    from .dating import AD3
    from .ops import use_backend
    from .status import EventStatus
    from .text import Document
    from .timeline import Timeline

__all__ = [
    "AD3",
    "Annotator",
    "Document",
    "EventStatus",
    "InputError",
    "TemporalFastWarning",
    "Timeline",
    "nn",
    "ops",
    "reference",
    "use_backend",
]

# Names load on first use, so that users of the ops never import the text stack.
_HOMES = {
    "AD3": "dating",
    "Annotator": "annotator",
    "Document": "text",
    "EventStatus": "status",
    "Timeline": "timeline",
    "use_backend": "ops",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    if name in __all__:
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
