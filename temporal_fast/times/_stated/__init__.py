"""The date that an item states for itself, read from raw text with no model."""

from .find import find_stated
from .statement import Statement

__all__ = ["Statement", "find_stated"]
