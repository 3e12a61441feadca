#!/usr/bin/env bash
# Builds, tests and benchmarks the kernels on a machine with an NVIDIA GPU, in ten minutes and
# without a network. docs/reference/platforms.md lists what must be installed; the environment is
# left as it is.
#
#   scripts/gpu_check.sh [--brief] [FOLDER [STAGE...]]
#
# FOLDER (default build/gpu-check) receives each stage's log and figures as they come, and
# summary.txt. The stages run in the order below, even if one fails or is stopped at its limit.
# TIME_SCALE=3 triples the limits. --brief runs a sample of each stage on the CPU, with the
# installed C++ kernels, to test this script.
set -uo pipefail

default_stages=(build paths check ops lstm models sanitize)
declare -A seconds=(
  [build]=110 [paths]=90 [check]=50 [ops]=110 [lstm]=50 [models]=90 [sanitize]=60
  # These run only when they are named.
  [tests]=1200 [huge]=300 [dtypes]=600 [rest]=1200
)

brief=false
if [ "${1:-}" = --brief ]; then
  brief=true
  shift
fi
results=$(realpath -m "${1:-$(dirname "$0")/../build/gpu-check}")
cd "$(dirname "$0")/.." || exit
stages=("${@:2}")
[ ${#stages[@]} -gt 0 ] || stages=("${default_stages[@]}")
for stage in "${stages[@]}"; do
  if [ -z "${seconds[$stage]:-}" ]; then
    echo "gpu_check.sh: there is no stage '$stage'; choose from ${!seconds[*]}" >&2
    exit 2
  fi
done

site=$results/site
# Compiling Triton kernels takes most of the tests' time, so several workers share the GPU.
workers=$(($(nproc) < 12 ? $(nproc) : 12))
export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
unset TRITON_INTERPRET
if $brief; then
  workers=0
  export CUDA_VISIBLE_DEVICES='' TEMPORAL_FAST_BENCH_BRIEF=1 TORCHDYNAMO_DISABLE=1
else
  CUDAARCHS=$(python -c '
import sys, torch
if not torch.cuda.is_available():
    sys.exit("gpu_check.sh: torch finds no GPU; --brief runs without one")
print("%d%d" % torch.cuda.get_device_capability())') || exit
  export CUDAARCHS
fi

# choose FULL BRIEF
choose() { if $brief; then echo "$2"; else echo "$1"; fi; }

# benchmark NAME ARGUMENT...
benchmark() {
  rm -f "$results/$1.jsonl"
  python -m pytest -m "" -q --benchmark-only --results "$results/$1.jsonl" "${@:2}"
}

stage_build() {
  rm -rf "$site"
  # Without ninja, make would build the four libraries one after another.
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  python -m pip install --no-index --no-deps --no-build-isolation --no-compile --target "$site" \
    -C "wheel.cmake=$(choose true false)" -C "wheel.py-api=$(choose cp310 py3)" . || return
  python -m temporal_fast info || return
  python -c '
import sys
from temporal_fast import ops
missing = ops.backend_report()["unavailable"]
sys.exit(missing["cpp"] or missing["triton"])'
}

stage_paths() {
  # Only the last file needs more than torch and Triton, and the others run without it.
  python -m pytest -m "" -v -n "$workers" --continue-on-collection-errors \
    python_tests/gpu/test_{paths,hardware,first_use,tuning,lstm}.py \
    python_tests/training/test_loop.py -k "$(choose \
    "gpu and not 2_to_the_31" "test_small_chip_falls_back and attention_pool")"
}

stage_check() { python -m temporal_fast info --check; }

stage_ops() {
  benchmark ops bench/test_ops.py bench/test_graphs.py -k "$(choose test_ "test_atgcn or test_rgcn")"
}

stage_lstm() { benchmark lstm bench/test_bilstm.py -k "$(choose "128" "50-both")"; }

stage_models() {
  benchmark models bench/test_ad3.py bench/test_status.py -k "$(choose test_ "test_fit or test_predict")"
}

stage_sanitize() {
  local tool status=0 sanitizer=()
  for tool in $(choose "memcheck racecheck synccheck" memcheck); do
    # The filter reads mangled names, in which torch's at::native is 2at6native.
    $brief || sanitizer=(compute-sanitizer --tool "$tool" --error-exitcode 1
      --target-processes all --report-api-errors no --kernel-name-exclude kns=2at6native)
    # Without torch's caching allocator each tensor is an allocation that memcheck can bound.
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 "${sanitizer[@]}" python -m pytest -m "" -v -n "$workers" \
      python_tests/gpu/test_{paths,hardware}.py python_tests/ops/test_raw_kernels.py \
      -k "$(choose "path_is_reached or cuda_kernels or mask_bad" "mask_bad and edge_softmax")" ||
      status=1
  done
  return $status
}

stage_tests() {
  python -m pytest -m "" -v -n "$workers" python_tests/{ops,gpu,training} -k "not 2_to_the_31"
}

stage_huge() { python -m pytest -m "" -v python_tests/gpu/test_hardware.py -k 2_to_the_31; }

stage_dtypes() {
  local dtype status=0
  for dtype in bfloat16 float32; do
    TEMPORAL_FAST_BENCH_DTYPE=$dtype benchmark "$dtype" bench/test_{ops,bilstm}.py || status=1
  done
  return $status
}

stage_rest() { benchmark rest bench --ignore=bench/test_{ops,graphs,ad3,status}.py; }

# `timeout` needs a program, so each stage runs in a shell of its own.
run_stage() {
  timeout --kill-after=5 "$((${seconds[$1]} * ${TIME_SCALE:-1}))" \
    bash -uo pipefail -c "$(declare -f; declare -p brief results site workers); stage_$1"
}

mkdir -p "$results"
: >"$results/summary.txt"
status=0
for stage in "${stages[@]}"; do
  start=$SECONDS
  printf '\n== %s (at %d s)\n' "$stage" "$start"
  run_stage "$stage" 2>&1 | tee "$results/$stage.log"
  case $? in
    0) outcome=passed ;;
    124) outcome="stopped at its limit" status=1 ;;
    *) outcome=failed status=1 ;;
  esac
  printf '%-8s %4d s  %s\n' "$stage" $((SECONDS - start)) "$outcome" >>"$results/summary.txt"
done
printf '\n== finished in %d s\n' "$SECONDS"
cat "$results/summary.txt"
exit $status
