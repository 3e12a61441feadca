"""Libraries that some tests need and that may be missing, or broken beside this torch."""

import importlib

import pytest


def import_or_skip(name):
    """As `pytest.importorskip`, but for any error: PyG 2.8 fails to import on torch 2.16."""
    try:
        return importlib.import_module(name)
    except Exception as error:
        pytest.skip(f"{name} cannot be imported: {error!r}", allow_module_level=True)
