"""scikit-build-core's backend, building against the torch that is already installed.

Listing torch as a build requirement would download gigabytes a second time. The kernels use the
stable ABI, so any torch from 2.11 on will do, and one is requested only if none is found.
"""

import functools
import json
import os
import subprocess
import sys
from typing import Any

from scikit_build_core import build as _backend
from scikit_build_core.build import (  # noqa: F401
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

Settings = dict[str, Any] | None

_TORCH_REQUIREMENT = "torch>=2.11"
_PROBE = """
import json, torch
from torch.utils import cpp_extension
assert tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 11)
print(json.dumps([cpp_extension.include_paths(), cpp_extension.library_paths(), torch.__version__]))
"""


@functools.cache
def _find_torch() -> dict[str, str] | None:
    # pip isolates a build through PYTHONPATH, so -E looks at the user's own environment.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONNOUSERSITE"}
    for flags in (["-E"], []):
        command = [sys.executable, *flags, "-c", _PROBE]
        probe = subprocess.run(command, capture_output=True, text=True, env=environment)
        if probe.returncode == 0:
            includes, libraries, version = json.loads(probe.stdout.splitlines()[-1])
            return {
                "cmake.define.TORCH_INCLUDE_DIR": includes[0],
                "cmake.define.TORCH_LIBRARY_DIR": libraries[0],
                "cmake.define.TORCH_VERSION": version,
            }
    return None


def _with_torch(settings: Settings) -> dict[str, Any]:
    found = _find_torch()
    if found is None:
        raise RuntimeError(f"building needs {_TORCH_REQUIREMENT}; install it first")
    return {**found, **(settings or {})}


def _torch_if_missing() -> list[str]:
    return [] if _find_torch() else [_TORCH_REQUIREMENT]


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return _backend.get_requires_for_build_wheel(config_settings) + _torch_if_missing()


def get_requires_for_build_editable(config_settings: Settings = None) -> list[str]:
    return _backend.get_requires_for_build_editable(config_settings) + _torch_if_missing()


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return _backend.build_wheel(wheel_directory, _with_torch(config_settings), metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    settings = _with_torch(config_settings)
    return _backend.build_editable(wheel_directory, settings, metadata_directory)
