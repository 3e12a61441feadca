"""The date that an item states for itself, read from raw text with no model."""

from .find import find_stated, find_statements
from .statement import FILE_PROPERTIES, Statement

__all__ = ["FILE_PROPERTIES", "Statement", "find_stated", "find_statements"]
