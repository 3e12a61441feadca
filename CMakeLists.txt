cmake_minimum_required(VERSION 3.24)
project(temporal_fast LANGUAGES NONE)

set(TEMPORAL_FAST_CUDA "AUTO" CACHE STRING "Build the CUDA C++ kernels: AUTO, ON or OFF")
option(TEMPORAL_FAST_REQUIRE_KERNELS "Fail if the compiler cannot build the kernels" OFF)
option(TEMPORAL_FAST_SANITIZE "Build the CPU kernels with AddressSanitizer and UBSan" OFF)
set(TEMPORAL_FAST_ONLY_ISA "" CACHE STRING "For scripts/sanitize.sh: build this CPU library alone")

if(NOT TORCH_INCLUDE_DIR)
  message(FATAL_ERROR "Build with `pip install .`, which finds torch's headers and libraries")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(NATIVE_FOLDER temporal_fast/_native)

# An editable install reads the Triton kernels from the checkout.
if(NOT SKBUILD_STATE STREQUAL "editable")
  install(DIRECTORY kernels/ DESTINATION temporal_fast/kernels FILES_MATCHING PATTERN "*.py"
          PATTERN "__pycache__" EXCLUDE)
endif()

include(build_support/check_compiler.cmake)
if(OBSTACLE AND TEMPORAL_FAST_REQUIRE_KERNELS)
  message(FATAL_ERROR "Cannot build the kernels: ${OBSTACLE}")
elseif(OBSTACLE)
  message(WARNING "Installing without the compiled kernels: ${OBSTACLE}")
  # pip hides that warning, so the package repeats it when it looks for the kernels.
  file(WRITE ${CMAKE_BINARY_DIR}/build_info.py "raise ImportError(\"${OBSTACLE}\")\n")
  install(FILES ${CMAKE_BINARY_DIR}/build_info.py DESTINATION ${NATIVE_FOLDER})
  return()
endif()

find_library(TORCH_CPU_LIBRARY torch_cpu PATHS ${TORCH_LIBRARY_DIR} NO_DEFAULT_PATH REQUIRED)

# A library for torch.ops.load_library. It targets the stable ABI of torch 2.10.
function(add_kernel_library name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${TORCH_INCLUDE_DIR})
  target_compile_definitions(${name} PRIVATE TORCH_TARGET_VERSION=0x020a000000000000)
  target_link_libraries(${name} PRIVATE ${TORCH_CPU_LIBRARY})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX ".so" CXX_VISIBILITY_PRESET hidden
                                           CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  install(TARGETS ${name} LIBRARY DESTINATION ${NATIVE_FOLDER})
endfunction()

# One library per instruction set, of which one is loaded. In a single library the linker could
# keep the AVX-512 copy of an inline function and hand it to the portable code.
file(GLOB_RECURSE CPU_SOURCES CONFIGURE_DEPENDS csrc/cpu/*.cpp)
function(add_cpu_library isa)
  if(TEMPORAL_FAST_ONLY_ISA AND NOT isa STREQUAL TEMPORAL_FAST_ONLY_ISA)
    return()
  endif()
  set(name temporal_fast_cpu_${isa})
  add_kernel_library(${name} ${CPU_SOURCES})
  target_compile_options(${name} PRIVATE -O2 -ffp-contract=fast -Wall -Wextra ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  if(TEMPORAL_FAST_SANITIZE)
    # -Og builds in two thirds of the time of -O1.
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_options(${name} PRIVATE -Og -g1 -fno-omit-frame-pointer ${sanitizers})
    target_link_options(${name} PRIVATE ${sanitizers})
  endif()
endfunction()

add_cpu_library(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_cpu_library(avx2 -mavx2 -mfma)
  add_cpu_library(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma)
endif()

if(TEMPORAL_FAST_CUDA STREQUAL "AUTO")
  check_language(CUDA)
  set(WITH_CUDA ${CMAKE_CUDA_COMPILER})
else()
  set(WITH_CUDA ${TEMPORAL_FAST_CUDA})
endif()
if(WITH_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  endif()
  enable_language(CUDA)
  add_subdirectory(csrc/cuda)
endif()

# The only Python extension. It keeps to the stable ABI of Python 3.10.
Python_add_library(build_info MODULE csrc/build_info.cpp)
set_target_properties(build_info PROPERTIES SUFFIX ".abi3.so" CXX_VISIBILITY_PRESET hidden)
target_compile_definitions(
  build_info PRIVATE BUILD_TORCH="${TORCH_VERSION}" BUILD_CUDA="${CMAKE_CUDA_COMPILER_VERSION}"
                     BUILD_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
install(TARGETS build_info LIBRARY DESTINATION ${NATIVE_FOLDER})
