// Checked access to arguments, and new tensors. Callers can reach the kernels through torch.ops,
// so nothing that Python checks is trusted here.
#pragma once

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>

#include "simd.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace temporal_fast {

using torch::headeronly::ScalarType;
using torch::stable::Tensor;
using MaybeTensor = std::optional<Tensor>;
using Shape = std::initializer_list<int64_t>;

constexpr int64_t kAny = -1;

enum class BFloat16Bits : uint16_t {};

template <typename T>
constexpr ScalarType kDtype = std::is_same_v<T, float>          ? ScalarType::Float
                              : std::is_same_v<T, BFloat16Bits> ? ScalarType::BFloat16
                              : std::is_same_v<T, double>       ? ScalarType::Double
                                                                : ScalarType::Long;

// Python recognises these errors by how they start; see torch_compat.py.
struct InvalidArgument : std::invalid_argument {
  explicit InvalidArgument(const std::string& fault)
      : std::invalid_argument("invalid argument: " + fault) {}
};

inline void require(bool condition, const char* name, const char* problem) {
  if (!condition) throw InvalidArgument(std::string(name) + " " + problem);
}

// Runs body.operator()<T>() with T as the tensor's floating-point type.
template <typename Body>
auto with_float_type(const Tensor& tensor, const Body& body) {
  if (tensor.scalar_type() == ScalarType::Double) return body.template operator()<double>();
  return body.template operator()<float>();
}

inline Tensor checked(const char* name, const Tensor& tensor, ScalarType dtype, Shape shape) {
  require(tensor.defined() && tensor.is_cpu(), name, "must be on the CPU");
  require(tensor.scalar_type() == dtype, name, "has the wrong dtype");
  require(tensor.dim() == int64_t(shape.size()), name, "has the wrong number of dimensions");
  int64_t dim = 0;
  for (int64_t size : shape) {
    require(size == kAny || size == tensor.size(dim), name, "has the wrong shape");
    ++dim;
  }
  return tensor.is_contiguous() ? tensor : torch::stable::contiguous(tensor);
}

// A contiguous argument. An optional one that is absent has null data.
template <typename T>
class Input {
 public:
  Input(const char* name, const MaybeTensor& tensor, Shape shape) {
    if (!tensor) return;
    tensor_ = checked(name, *tensor, kDtype<T>, shape);
    data = static_cast<const T*>(tensor_->const_data_ptr());
  }
  bool given() const { return tensor_.has_value(); }
  int64_t size(int64_t dim) const { return tensor_->size(dim); }

  const T* data = nullptr;

 private:
  MaybeTensor tensor_;
};

// Faulting in a fresh buffer by small pages can take longer than the kernel that fills it.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t begin = (uintptr_t(data) + kHugePage - 1) & ~(kHugePage - 1);
  const uintptr_t end = (uintptr_t(data) + bytes) & ~(kHugePage - 1);
  if (end > begin) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

// A new, uninitialised tensor. Large scratch space is one too, so that torch accounts for it.
template <typename T>
struct Output {
  explicit Output(Shape shape)
      : tensor(torch::stable::empty(shape, kDtype<T>, std::nullopt,
                                    torch::stable::Device(torch::headeronly::DeviceType::CPU))),
        data(static_cast<T*>(tensor.mutable_data_ptr())),
        size(tensor.numel()) {
    prefer_huge_pages(data, size * sizeof(T));
  }
  void zero() const { std::fill_n(data, size, T(0)); }

  Tensor tensor;
  T* data;
  int64_t size;
};

// A copy in T's dtype.
template <typename T>
Tensor converted(const Tensor& tensor) {
  Tensor copy = torch::stable::new_empty(tensor, tensor.sizes(), kDtype<T>);
  return torch::stable::copy_(copy, tensor);
}

inline void check_range(const char* name, const int64_t* index, int64_t count, int64_t stop,
                        int64_t start = 0) {
  // The usual case in vectors: an index out of range sets a sign bit.
  Vec<uint64_t> signs{};
  int64_t i = 0;
  for (; i + kLanes<uint64_t> <= count; i += kLanes<uint64_t>) {
    const auto indices = AllLanes{}.load(reinterpret_cast<const uint64_t*>(index + i));
    signs |= (indices - uint64_t(start)) | (uint64_t(stop - 1) - indices);
  }
  for (int lane = 0; lane < kLanes<uint64_t>; ++lane) {
    if (signs[lane] >> 63) i = 0;
  }
  for (; i < count; ++i) {
    if (uint64_t(index[i]) - uint64_t(start) >= uint64_t(stop - start)) {
      throw InvalidArgument(std::string(name) + " holds " + std::to_string(index[i]) +
                            ", out of range [" + std::to_string(start) + ", " +
                            std::to_string(stop) + ")");
    }
  }
}

// The bounds of `count` runs, which rise from 0 to `total`.
struct Offsets : Input<int64_t> {
  Offsets(const char* name, const Tensor& tensor, int64_t expected_total = kAny)
      : Input(name, tensor, {kAny}), count(size(0) - 1) {
    require(count >= 0 && data[0] == 0, name, "must start at 0");
    require(std::is_sorted(data, data + count + 1), name, "must not fall");
    total = data[count];
    require(expected_total == kAny || total == expected_total, name,
            "must end at the number of tokens");
  }
  int64_t operator[](int64_t i) const { return data[i]; }
  int64_t length(int64_t i) const { return data[i + 1] - data[i]; }

  int64_t count, total;
};

}  // namespace temporal_fast
