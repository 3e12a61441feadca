// What Python must know before it can load a kernel library. Nothing here touches a tensor.
#include <pybind11/pybind11.h>

#include <string>

namespace py = pybind11;

namespace {

py::list usable_isas() {
  py::list names;
  names.append("portable");
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    names.append("avx2");
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
      names.append("avx512");
    }
  }
#endif
  return names;
}

py::list native_precisions([[maybe_unused]] const std::string& isa) {
  py::list names;
#ifdef __x86_64__
  if (isa == "avx512" && __builtin_cpu_supports("avx512bf16")) names.append("bfloat16");
#endif
  return names;
}

py::dict build() {
  return py::dict(py::arg("torch") = BUILD_TORCH, py::arg("compiler") = BUILD_COMPILER,
                  py::arg("cuda") = BUILD_CUDA);
}

}  // namespace

PYBIND11_MODULE(build_info, module) {
  module.def("usable_isas", usable_isas, "The CPU builds that can run here, narrowest first.");
  module.def("native_precisions", native_precisions,
             "The half-precision formats that the build for `isa` multiplies natively here.");
  module.def("build", build, "The versions of torch, the compiler and nvcc ('' without it).");
}
