// What Python must know before it can load a kernel library. Nothing here touches a tensor.
// It keeps to Python's stable ABI, so that one wheel serves every Python from 3.10 on.
#define Py_LIMITED_API 0x030a0000
#include <Python.h>

#include <initializer_list>
#include <string_view>

#include "cpu/low_precision/arm.h"

namespace {

struct Feature {
  const char* name;
  bool is_present;
};

PyObject* names_of(std::initializer_list<Feature> features) {
  PyObject* names = PyList_New(0);
  for (const Feature& feature : features) {
    if (!names || !feature.is_present) continue;
    PyObject* name = PyUnicode_FromString(feature.name);
    if (!name || PyList_Append(names, name) != 0) Py_CLEAR(names);
    Py_XDECREF(name);
  }
  return names;
}

#ifdef __x86_64__
#define HAS(feature) (__builtin_cpu_supports(feature) != 0)
#define IS_AMD (__builtin_cpu_is("amd") != 0)
#else
#define HAS(feature) false
#define IS_AMD false
#endif

PyObject* usable_isas(PyObject*, PyObject*) {
  const bool avx2 = HAS("avx2") && HAS("fma");
  const bool avx512 = HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
  return names_of({{"portable", true}, {"avx2", avx2}, {"avx512", avx2 && avx512}});
}

PyObject* fast_precisions(PyObject*, PyObject* argument) {
  const char* name = PyUnicode_AsUTF8AndSize(argument, nullptr);
  if (!name) return nullptr;
  const std::string_view isa = name;
  const bool int8 = isa != "portable" || temporal_fast::low_precision::has_arm_dot_product();
  // Intel's bfloat16 instruction has half the throughput of its float32 one.
  const bool bfloat16 = isa == "avx512" && HAS("avx512bf16") && IS_AMD;
  return names_of({{"int8", int8}, {"bfloat16", bfloat16}});
}

PyObject* build(PyObject*, PyObject*) {
  return Py_BuildValue("{ssssss}", "torch", BUILD_TORCH, "compiler", BUILD_COMPILER, "cuda",
                       BUILD_CUDA);
}

PyMethodDef functions[] = {
    {"usable_isas", usable_isas, METH_NOARGS, "The CPU builds that can run here, narrowest first."},
    {"fast_precisions", fast_precisions, METH_O,
     "The formats in which the build for this instruction set is faster than in float32 here."},
    {"build", build, METH_NOARGS, "The versions of torch, the compiler and nvcc ('' without it)."},
    {}};

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "build_info", nullptr, 0, functions, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit_build_info() { return PyModule_Create(&definition); }
