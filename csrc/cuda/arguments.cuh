// Checked pointers to a call's tensors, and the choice of a kernel's template arguments.
#pragma once

#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>
#include <torch/headeronly/core/ScalarType.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>

#include "platform.cuh"

namespace temporal_fast::gpu {

using torch::headeronly::ScalarType;
using torch::stable::Tensor;
using MaybeTensor = std::optional<Tensor>;
using Shape = std::initializer_list<int64_t>;

template <typename T>
constexpr ScalarType kDtype = torch::headeronly::CppTypeToScalarType<T>::value;

inline void require(bool condition, const char* name, const char* problem) {
  if (!condition)
    throw std::invalid_argument("invalid argument: " + std::string(name) + " " + problem);
}

// The tensors of one call, which share the device of `first`.
struct Call {
  // Null for an optional tensor that is absent.
  template <typename T>
  const T* input(const char* name, const MaybeTensor& tensor, Shape shape) const {
    if (!tensor) return nullptr;
    require(on_device(*tensor) && tensor->get_device_index() == first.get_device_index(), name,
            "is on the wrong device");
    require(tensor->scalar_type() == kDtype<T>, name, "has the wrong dtype");
    require(tensor->is_contiguous(), name, "must be contiguous");
    require(tensor->dim() == int64_t(shape.size()), name, "has the wrong number of dimensions");
    int64_t dim = 0;
    for (int64_t size : shape) require(tensor->size(dim++) == size, name, "has the wrong shape");
    return static_cast<const T*>(tensor->const_data_ptr());
  }

  Tensor empty(Shape shape) const { return torch::stable::new_empty(first, shape); }

  Tensor wide_zeros(Shape shape) const {
    return torch::stable::new_zeros(first, shape, ScalarType::Float);
  }

  const Tensor& first;
};

template <typename T>
T* output(const Tensor& tensor) {
  return static_cast<T*>(tensor.mutable_data_ptr());
}

// Whether every row of the tensor starts at a multiple of four elements in memory.
inline bool packs(const Tensor& tensor) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(tensor.const_data_ptr());
  return tensor.size(tensor.dim() - 1) % 4 == 0 && address % (4 * tensor.element_size()) == 0;
}

// Carries the element type and the pack size to a generic lambda.
template <typename T, int N>
struct Variant {
  using Element = T;
  static constexpr int kPack = N;
};

template <typename Body>
void with_variant(const Tensor& tensor, bool packed, const Body& body) {
  const auto run = [&](auto element) {
    using T = decltype(element);
    packed ? body(Variant<T, 4>{}) : body(Variant<T, 1>{});
  };
  switch (tensor.scalar_type()) {
    case ScalarType::Half:
      return run(torch::headeronly::Half{});
    case ScalarType::BFloat16:
      return run(torch::headeronly::BFloat16{});
    default:
      return run(float{});  // Call::input refuses any other dtype
  }
}

}  // namespace temporal_fast::gpu
