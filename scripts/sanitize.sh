#!/usr/bin/env bash
# Runs the C++ kernels' tests under AddressSanitizer and UBSan. Needs Linux, GCC and the
# requirements of the `test` extra; the build goes to a temporary folder. Arguments pass on to pytest.
# TEMPORAL_FAST_MAX_ISA chooses a narrower instruction set than this machine's.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$(mktemp -d)
trap 'rm -rf "$target"' EXIT
# Each instrumented library takes minutes to build, and only one is loaded.
isa=portable
if grep -qw avx2 /proc/cpuinfo; then isa=avx2; fi
if grep -qw avx512bw /proc/cpuinfo; then isa=avx512; fi
isa=${TEMPORAL_FAST_MAX_ISA:-$isa}
SKBUILD_CMAKE_DEFINE="TEMPORAL_FAST_SANITIZE=ON;TEMPORAL_FAST_REQUIRE_KERNELS=ON;TEMPORAL_FAST_CUDA=OFF;TEMPORAL_FAST_ONLY_ISA=$isa" \
  SKBUILD_INSTALL_STRIP=false \
  python -m pip install --quiet --no-deps --no-compile --target "$target" .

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
# Collecting the other files would only import their libraries, which is slow when instrumented.
mapfile -t files < <(grep -rl --include='test_*.py' --exclude-dir=ops 'mark\.cpp' python_tests)
# A sanitizer writes its report straight to the descriptor and aborts, so pytest must not hold it.
instrumented -m pytest python_tests/ops "${files[@]}" -m "cpp and not slow" -q --capture=sys "$@"
