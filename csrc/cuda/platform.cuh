// All that needs a GPU: the launch, the stream and the registration. The tests compile the other
// files for the host against a stand-in for this one, which defines the same include guard.
#ifndef TEMPORAL_FAST_PLATFORM_CUH_
#define TEMPORAL_FAST_PLATFORM_CUH_

#include <cuda_runtime.h>
#include <dlfcn.h>
#include <torch/csrc/stable/accelerator.h>
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/tensor.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#define TEMPORAL_FAST_DEFINE(library) STABLE_TORCH_LIBRARY_FRAGMENT(temporal_fast_warps, library)
#define TEMPORAL_FAST_IMPLEMENT(library) \
  STABLE_TORCH_LIBRARY_IMPL(temporal_fast_warps, CUDA, library)

namespace temporal_fast::gpu {

constexpr int kWarp = 32;
constexpr int kWarpsPerBlock = 4;
constexpr int kThreads = kWarp * kWarpsPerBlock;
constexpr int kBlocksPerMultiprocessor = 6;  // leaves 80 registers a thread

inline bool on_device(const torch::stable::Tensor& tensor) { return tensor.is_cuda(); }

// Looked up at run time, so that the library builds and loads against a CPU-only torch.
inline cudaStream_t current_stream(int32_t device) {
  using Getter = int32_t (*)(int32_t, void**);
  static const Getter getter = [] {
    void* torch_cuda = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    void* symbol = torch_cuda ? dlsym(torch_cuda, "aoti_torch_get_current_cuda_stream") : nullptr;
    return reinterpret_cast<Getter>(symbol);
  }();
  void* stream = nullptr;
  if (getter == nullptr || getter(device, &stream) != 0) {
    throw std::runtime_error("cannot get torch's current CUDA stream");
  }
  return static_cast<cudaStream_t>(stream);
}

template <typename Kernel>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    run_warps(Kernel kernel, int64_t count) {
  const int64_t stride = int64_t(gridDim.x) * kWarpsPerBlock;
  for (int64_t item = int64_t(blockIdx.x) * kWarpsPerBlock + threadIdx.x / kWarp; item < count;
       item += stride) {
    kernel(item, int(threadIdx.x % kWarp));
  }
}

// Calls kernel(item, lane) with one warp for each item below count, on the device of `like`.
template <typename Kernel>
void for_each_warp(const torch::stable::Tensor& like, int64_t count, const Kernel& kernel) {
  if (count == 0) return;
  const int32_t device = like.get_device_index();
  const torch::stable::accelerator::DeviceGuard guard(device);
  const int64_t blocks = std::min<int64_t>((count + kWarpsPerBlock - 1) / kWarpsPerBlock, 1 << 20);
  run_warps<<<unsigned(blocks), kThreads, 0, current_stream(device)>>>(kernel, count);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA launch failed: ") + cudaGetErrorString(error));
  }
}

}  // namespace temporal_fast::gpu

#endif  // TEMPORAL_FAST_PLATFORM_CUH_
