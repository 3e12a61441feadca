if(CMAKE_VERSION VERSION_LESS 3.25.2) # which lacks nvcc's flag for C++20
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

add_kernel_library(temporal_fast_cuda edge_softmax_aggregate.cu position_attention_logits.cu)
set_target_properties(temporal_fast_cuda PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static)
target_compile_options(temporal_fast_cuda PRIVATE --expt-relaxed-constexpr)
target_link_libraries(temporal_fast_cuda PRIVATE ${CMAKE_DL_LIBS})
