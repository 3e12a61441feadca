#!/usr/bin/env bash
# Runs the C++ kernels' tests under AddressSanitizer and UBSan. Needs Linux, GCC and an install with
# the `test` extra; the instrumented build goes to a temporary folder. Arguments pass on to pytest.
# TEMPORAL_FAST_MAX_ISA chooses a narrower instruction set than this machine's.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$(mktemp -d)
trap 'rm -rf "$target"' EXIT
# Each instrumented library takes minutes to build, and only one is loaded.
isa=$(python -c 'from temporal_fast import ops; print(ops.backend_report()["instruction_set"])')
SKBUILD_CMAKE_DEFINE="TEMPORAL_FAST_SANITIZE=ON;TEMPORAL_FAST_CUDA=OFF;TEMPORAL_FAST_ONLY_ISA=$isa" \
  SKBUILD_INSTALL_STRIP=false \
  python -m pip install --quiet --no-deps --target "$target" .

# Python is not instrumented, so the runtime must load first, and libstdc++ with it for exceptions.
# Python and torch keep memory until exit, which would all be reported as leaks.
compiler=${CXX:-g++}
instrumented() {
  LD_PRELOAD="$("$compiler" -print-file-name=libasan.so) $("$compiler" -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
    PYTHONPATH="$target" python "$@"
}

instrumented - "$target" <<'PYTHON'
import sys, torch, temporal_fast.ops
loaded = torch.ops.loaded_libraries
assert any(path.startswith(sys.argv[1]) for path in loaded), f"not the instrumented build: {loaded}"
PYTHON
# A sanitizer writes its report straight to the descriptor and aborts, so pytest must not hold it.
instrumented -m pytest python_tests/ops -m cpp -q --capture=sys "$@"
