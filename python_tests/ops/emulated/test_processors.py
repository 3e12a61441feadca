"""Runs the kernels of processors that the host may lack in emulators, and compares their bits."""

import functools
import importlib.util
import platform
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from temporal_fast._kernel_support.packing import (
    Rounding,
    pack_matrix,
    round_inputs,
    round_weights,
)

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
SOURCES = HERE.parents[2] / "csrc" / "cpu"
KINDS = ("int8", "bfloat16", "autocast", "float32")
JOB = struct.Struct("9q")
BARE = (
    "-DBARE -nostdlib -fno-stack-protector -ffunction-sections -fno-exceptions "
    "-Wl,--entry=start,--gc-sections,--unresolved-symbols=ignore-all -lgcc"
)
BUILDS = {
    "portable": ("g++", ""),
    "avx2": ("g++", f"-mavx2 -mfma {BARE}"),
    "avx512": ("g++", f"-mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma {BARE}"),
    "arm": ("aarch64-linux-gnu-g++", ""),
}
# A build, its processor, and the kinds of product that must take an instruction of their own.
PROCESSORS = [
    ("portable", "host", ()),
    ("avx2", "skylake_x", ()),
    ("avx2", "sapphire_rapids", ("int8",)),
    ("avx512", "skylake_x", ()),
    ("avx512", "tigerlake", ("int8",)),
    ("avx512", "sapphire_rapids", ("int8", "bfloat16", "autocast")),
    ("arm", "cortex-a72", ()),
    ("arm", "neoverse-n1", ("int8",)),
]


@pytest.fixture(scope="module")
def program_of(tmp_path_factory):
    @functools.cache
    def build(name):
        (compiler, flags), program = BUILDS[name], tmp_path_factory.mktemp(name) / "products"
        common = ["-std=c++20", "-O2", "-ffp-contract=fast", "-static", f"-I{SOURCES}"]
        command = [compiler, *common, HERE / "products.cpp", *flags.split(), "-o", program]
        subprocess.run(command, check=True)
        return program

    return build


def emulator_of(build, processor):
    if not SOURCES.is_dir() or platform.system() != "Linux" or platform.machine() != "x86_64":
        pytest.skip("needs the sources, on x86-64 Linux")
    compiler = BUILDS[build][0]
    for tool in (compiler, "qemu-aarch64") if build == "arm" else (compiler,):
        if shutil.which(tool) is None:
            pytest.skip(f"needs {tool}")
    if build == "portable":
        return []
    if build == "arm":
        return ["qemu-aarch64", "-cpu", processor]
    if importlib.util.find_spec("bochscpu") is None:
        pytest.skip("needs bochscpu-python 0.3.1")
    version = subprocess.check_output([compiler, "-dumpversion"], text=True)
    if (build, processor) == ("avx2", "sapphire_rapids") and int(version.split(".")[0]) < 12:
        pytest.skip("AVX-VNNI needs GCC 12")
    return [sys.executable, HERE / "bochs.py", processor]


def run(command, kind, x, weight):
    """`x @ weight.T`, and whether the processor's own instruction gave it."""
    (rows, inputs), columns = x.shape, len(weight)
    if kind in ("int8", "bfloat16"):
        weight = pack_matrix(weight, Rounding(kind, guarded=False))
    block, places = bytearray(JOB.size), []
    for tensor in (x, weight, torch.zeros(columns), torch.zeros(rows, columns)):
        block += bytes(-len(block) % 64)
        places.append(len(block))
        block += tensor.numpy().tobytes()
    JOB.pack_into(block, 0, KINDS.index(kind), rows, inputs, columns, *places, 0)
    block = bytearray(
        subprocess.run(command, input=block, stdout=subprocess.PIPE, check=True).stdout
    )
    out = torch.frombuffer(block, dtype=torch.float32, offset=places[-1])
    return out.view(rows, columns), bool(JOB.unpack_from(block)[-1])


def operands():
    yield torch.randn(1, 7), torch.randn(3, 7)
    yield torch.randn(23, 50) * torch.logspace(-3, 3, 23)[:, None], torch.randn(130, 50)
    signs = torch.cartesian_prod(*[torch.tensor([1.0, -1.0])] * 8).repeat(1, 2)
    yield signs[::15].contiguous(), signs  # the largest sums
    # Scaled, these lie next to halves, where a product that is rounded twice can go wrong.
    yield torch.arange(0, 254.5)[None] * (1 + torch.rand(8, 1)), torch.randn(5, 255)


@pytest.mark.parametrize(("build", "processor", "native_kinds"), PROCESSORS)
def test_every_processor_gives_the_same_products(program_of, build, processor, native_kinds):
    command = [*emulator_of(build, processor), program_of(build)]
    for x, weight in operands():
        for kind in KINDS:
            found, is_native = run(command, kind, x, weight)
            assert is_native == (kind in native_kinds)
            if kind == "int8":
                rows, row_scales = round_inputs(x, kind)
                columns, column_scales = round_weights(weight, kind)
                assert torch.equal(found, rows @ columns.T * row_scales[:, None] * column_scales)
            else:
                dtype = torch.float32 if kind == "float32" else torch.bfloat16
                expected = x.to(dtype).double() @ weight.to(dtype).double().T
                assert (found - expected).norm() <= 1e-6 * expected.norm()
