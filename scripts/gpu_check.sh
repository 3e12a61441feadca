#!/usr/bin/env bash
# Builds, tests and benchmarks the kernels on a machine with an NVIDIA GPU. It needs no network:
# torch 2.11 or later, triton, nvcc, scikit-build-core, pybind11, pytest, pytest-xdist, hypothesis
# and pytest-benchmark must be installed already. The environment is left as it is.
#
#   scripts/gpu_check.sh [FOLDER [STAGE...]]
#
# FOLDER (default build/gpu-check) receives a log for each stage, and the benchmark results.
# The stages are build, test, sanitize, bench and models; by default all run, even if one fails.
set -uo pipefail
results=$(realpath -m "${1:-$(dirname "$0")/../build/gpu-check}")
cd "$(dirname "$0")/.." || exit
stages=("${@:2}")
[ ${#stages[@]} -gt 0 ] || stages=(build test sanitize bench models)

site=$PWD/build/gpu-site
export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
unset TRITON_INTERPRET
mkdir -p "$results"

capability=$(python - <<'PYTHON'
import sys, torch
if not torch.cuda.is_available():
    sys.exit("gpu_check.sh: torch finds no GPU")
print("%d%d" % torch.cuda.get_device_capability())
PYTHON
) || exit

stage_build() {
  rm -rf "$site"
  CUDAARCHS=$capability python -m pip install --no-index --no-deps --no-build-isolation \
    --target "$site" -C cmake.define.TEMPORAL_FAST_CUDA=ON . || return
  python - <<'PYTHON'
import json, sys, torch, triton
from temporal_fast import ops
report = ops.backend_report()
print(torch.cuda.get_device_name(), "torch", torch.__version__, "triton", triton.__version__)
print(json.dumps(report, indent=1))
sys.exit(any(report["unavailable"].values()))
PYTHON
}

# Compiling Triton kernels takes most of the time, so several workers share the GPU.
stage_test() {
  local workers=$(($(nproc) < 12 ? $(nproc) : 12)) status=0
  python -m pytest -q -n "$workers" python_tests/ops python_tests/gpu -k "not 2_to_the_31" || status=1
  python -m pytest -q python_tests/gpu/test_hardware.py -k 2_to_the_31 || status=1
  return $status
}

# Without torch's caching allocator each tensor is an allocation that memcheck can bound.
stage_sanitize() {
  local tool status=0
  for tool in memcheck racecheck synccheck; do
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool "$tool" --error-exitcode 1 \
      --report-api-errors no --kernel-name-exclude kns=at::native \
      python -m pytest -q python_tests/gpu/test_paths.py python_tests/gpu/test_hardware.py \
      python_tests/ops/test_raw_kernels.py -k "path_is_reached or cuda_kernels or mask_bad" || status=1
  done
  return $status
}

# The table has a row for Triton and one for CUDA C++ wherever an op has both.
stage_bench() {
  python -m pytest -q bench/test_ops.py bench/test_bilstm.py --benchmark-only \
    --benchmark-json "$results/bench.json"
}

stage_models() {
  python -m pytest -q bench --ignore bench/test_ops.py --ignore bench/test_bilstm.py \
    --benchmark-only --benchmark-json "$results/models.json"
}

failed=()
for stage in "${stages[@]}"; do
  if ! declare -F "stage_$stage" >/dev/null; then
    echo "gpu_check.sh: there is no stage '$stage'" >&2
    exit 2
  fi
  printf '\n== %s (at %d s)\n' "$stage" "$SECONDS"
  "stage_$stage" 2>&1 | tee "$results/$stage.log" || failed+=("$stage")
done
printf '\n== finished in %d s; failed stages: %s\n' "$SECONDS" "${failed[*]:-none}"
[ ${#failed[@]} -eq 0 ]
