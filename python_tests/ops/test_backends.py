"""Choosing a backend, and importing: instruction sets, a bad library, and what else is loaded."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from temporal_fast import ops, use_backend
from temporal_fast.ops._backends.choice import choose

from ..backends import KernelLog
from . import cases

ROOT = Path(__file__).parents[2]
REPORT = ops.backend_report()


def python(script, *arguments, **variables):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    environment = os.environ | variables
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def backends_that_run(case):
    with KernelLog() as log:
        case.ours(**case.arguments)
    return log.backends


@pytest.mark.parametrize("name", cases.ALL)
def test_the_default_on_a_cpu_is_cpp(name):
    assert backends_that_run(cases.ALL[name]()) == {"cpp"}


def test_the_report_covers_every_op():
    on_cpu = {op: devices["cpu"] for op, devices in REPORT["ops"].items()}
    assert on_cpu == {op: {"backend": "cpp", "reason": None} for op in cases.OPS}
    assert REPORT["instruction_set"] in REPORT["usable_instruction_sets"]


def test_choices_nest_and_end_with_their_block():
    case = cases.bilstm()
    with pytest.raises(KeyError), use_backend("reference"):
        with use_backend("native"):
            assert backends_that_run(case) == {"cpp"}
        assert backends_that_run(case) == set()
        raise KeyError
    assert backends_that_run(case) == {"cpp"}
    with pytest.raises(ValueError, match="must be one of auto"), use_backend("fastest"):
        pass


def test_backward_runs_on_the_backend_of_its_forward():
    case = cases.bilstm()
    case.arguments["table"].requires_grad_()
    out = case.ours(**case.arguments)
    with use_backend("reference"), KernelLog() as log:
        out.sum().backward()
    assert log.calls == {("cpp", "bilstm_backward")}


def test_on_a_device_without_kernels_auto_falls_back_and_native_raises():
    assert choose("graph_conv", torch.device("mps")) == "reference"
    with use_backend("native"), pytest.raises(RuntimeError, match="no kernels for mps"):
        choose("graph_conv", torch.device("mps"))


ARITHMETIC = (
    "random or papers or inference or nan or masked or 60000 or huge or empty or strided"
    " or int8 or overflow or (quantize and bfloat16)"
)
ON_ONE_INSTRUCTION_SET = """
import sys, pytest
from temporal_fast import ops
assert ops.backend_report()["instruction_set"] == sys.argv[1]
sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", "-m", "cpp", *sys.argv[2:]]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
def test_each_instruction_set(isa):
    if isa not in REPORT["usable_instruction_sets"]:
        pytest.skip(f"this machine cannot run {isa}")
    if isa == REPORT["instruction_set"]:
        pytest.skip(f"every other test runs on {isa}")
    names = ("accuracy", "promises", "quantize")
    files = [Path(__file__).with_name(f"test_{name}.py") for name in names]
    python(ON_ONE_INSTRUCTION_SET, isa, *files, "-k", ARITHMETIC, TEMPORAL_FAST_MAX_ISA=isa)


WITHOUT_THE_LIBRARY = """
import importlib, json, pathlib, sys, warnings

fault, folder = sys.argv[1], pathlib.Path(sys.argv[2])
if fault == "missing":
    sys.modules["temporal_fast._native.build_info"] = None
if fault == "broken":
    info = importlib.import_module("temporal_fast._native.build_info")
    for library in pathlib.Path(info.__file__).parent.glob("temporal_fast_*"):
        (folder / library.name).write_bytes(b"not a library" * 100)
    info.__file__ = str(folder / "build_info.so")

import torch
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    from temporal_fast import TemporalFastWarning, ops, use_backend
    from python_tests.ops import cases
    for build in cases.ALL.values():
        case = build()
        pairs = zip(case.ours(**case.arguments), case.plain(**case.arguments), strict=True)
        assert all(torch.allclose(ours, plain, atol=1e-5) for ours, plain in pairs)
try:
    with use_backend("native"):
        case.ours(**case.arguments)
except RuntimeError as error:
    ours = [str(w.message) for w in caught if w.category is TemporalFastWarning]
    print(json.dumps([ours, str(error), ops.backend_report()["ops"]["bilstm"]["cpu"]]))
"""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("missing", "not installed"), ("broken", "cannot load"), ("cap", "TEMPORAL_FAST_MAX_ISA")],
)
@pytest.mark.slow
def test_without_the_library_the_reference_runs_with_one_warning(fault, cause, tmp_path):
    variables = {"TEMPORAL_FAST_MAX_ISA": "sse9"} if fault == "cap" else {}
    output = python(WITHOUT_THE_LIBRARY, fault, tmp_path, **variables)
    (warning,), native_error, reported = json.loads(output)
    assert cause in warning and cause in native_error and cause in reported["reason"]
    assert reported["backend"] == "reference"


def test_the_ops_and_layers_import_no_text_plotting_or_cli_library():
    script = """
import json, sys, torch
before = set(sys.modules)
from temporal_fast import nn, ops, reference
print(json.dumps(sorted(set(sys.modules) - before)))
"""
    loaded = [name.split(".") for name in json.loads(python(script))]
    ours = {name[1] for name in loaded if name[0] == "temporal_fast" and len(name) > 1}
    shared = {"_backends", "_errors", "_io", "_kernel_support", "_native"}
    assert ours <= {"nn", "ops", "reference", *shared}
    others = {name[0] for name in loaded} - set(sys.stdlib_module_names)
    assert others <= {"temporal_fast", "torch"}


@pytest.mark.parametrize(("major", "expected"), [(7, "reference"), (8, "triton")])
def test_a_gpu_before_ampere_takes_the_reference(monkeypatch, major, expected):
    pytest.importorskip("triton")
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(major=major))
    assert choose("bilstm", torch.device("cuda")) == expected
