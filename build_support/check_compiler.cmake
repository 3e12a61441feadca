# Enables C++, or else sets OBSTACLE to the reason why the kernels cannot be built here.
include(CheckLanguage)
include(CheckCXXSourceCompiles)

if(WIN32)
  set(OBSTACLE "they need GCC or Clang, on Linux or macOS")
  return()
endif()

check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  set(OBSTACLE "the build found no working C++ compiler")
  return()
endif()
enable_language(CXX)

find_package(Python COMPONENTS Interpreter Development.Module)
if(NOT Python_Development.Module_FOUND)
  set(OBSTACLE "the build did not find Python's headers")
  return()
endif()

# What the kernels need of a compiler: C++20, GNU vectors, and both stable ABIs.
set(CMAKE_REQUIRED_INCLUDES ${TORCH_INCLUDE_DIR} ${Python_INCLUDE_DIRS})
if(CMAKE_CXX20_STANDARD_COMPILE_OPTION)
  check_cxx_source_compiles([[
    #define Py_LIMITED_API 0x030a0000
    #include <Python.h>
    #include <torch/headeronly/core/ScalarType.h>
    #include <bit>
    #include <span>
    typedef float Lanes __attribute__((vector_size(16)));
    int main() {
      const auto first = []<typename T>(T lanes) { return lanes[0]; };
      return std::bit_cast<int>(first(Lanes{} + 0.0f));
    }
  ]] COMPILER_BUILDS_KERNELS)
endif()
if(NOT COMPILER_BUILDS_KERNELS)
  set(OBSTACLE "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} cannot build them")
  string(APPEND OBSTACLE ", and GCC 11 or Clang 14 is needed")
endif()
