// Stands in for csrc/cuda/platform.cuh, so that the CUDA kernels compile and run on the host.
//
// Each lane of a warp is a coroutine that runs alone until a shuffle or __syncwarp. Lanes go in
// rising order for even items and in falling order for odd ones, so a value passed through memory
// with no such call between is wrong in one of them. Lanes that part ways throw.
#define TEMPORAL_FAST_PLATFORM_CUH_

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/tensor.h>
#include <ucontext.h>

#include <cstring>
#include <functional>
#include <stdexcept>
#include <vector>

#define __device__
#define TEMPORAL_FAST_DEFINE(library) STABLE_TORCH_LIBRARY_FRAGMENT(temporal_fast_emulated, library)
#define TEMPORAL_FAST_IMPLEMENT(library) \
  STABLE_TORCH_LIBRARY_IMPL(temporal_fast_emulated, CPU, library)

namespace temporal_fast::gpu {

constexpr int kWarp = 32;

inline bool on_device(const torch::stable::Tensor& tensor) { return tensor.is_cpu(); }

inline struct Warp {
  ucontext_t scheduler, lanes[kWarp];
  std::function<void()> body;
  int lane, finished;
  int64_t meetings;
  uint64_t offered[2][kWarp];
} warp;

inline void __syncwarp() { swapcontext(&warp.lanes[warp.lane], &warp.scheduler); }

template <typename T>
T __shfl_sync(unsigned, T value, int lane) {
  uint64_t* offered = warp.offered[warp.meetings % 2];
  std::memcpy(offered + warp.lane, &value, sizeof(T));
  __syncwarp();
  std::memcpy(&value, offered + lane, sizeof(T));
  return value;
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return __shfl_sync(mask, value, warp.lane ^ bits);
}

inline void run_lane() {
  warp.body();
  ++warp.finished;
}

template <typename Kernel>
void for_each_warp(const torch::stable::Tensor&, int64_t count, const Kernel& kernel) {
  constexpr size_t kStack = 1 << 16;
  std::vector<char> stacks(kWarp * kStack);
  for (int64_t item = 0; item < count; ++item) {
    warp.body = [&] { kernel(item, warp.lane); };
    for (int lane = 0; lane < kWarp; ++lane) {
      ucontext_t& context = warp.lanes[lane];
      getcontext(&context);
      context.uc_stack.ss_sp = stacks.data() + lane * kStack;
      context.uc_stack.ss_size = kStack;
      context.uc_link = &warp.scheduler;
      makecontext(&context, run_lane, 0);
    }
    for (warp.finished = 0; warp.finished == 0; ++warp.meetings) {
      for (int turn = 0; turn < kWarp; ++turn) {
        warp.lane = item % 2 ? kWarp - 1 - turn : turn;
        swapcontext(&warp.scheduler, &warp.lanes[warp.lane]);
      }
    }
    if (warp.finished != kWarp) throw std::logic_error("a lane missed a shuffle or __syncwarp");
  }
}

}  // namespace temporal_fast::gpu
