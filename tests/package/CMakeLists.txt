# An outside project. With WITH_KERNELS off it has no CUDA compiler, and uses only the precompiled ops.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
if(WITH_KERNELS)
  enable_language(CUDA)
endif()

find_package(weft 0.1 REQUIRED)

if(WITH_KERNELS)
  add_executable(consumer ${EXAMPLES}/agents.cu)
else()
  add_executable(consumer ${EXAMPLES}/batch_norm.cpp)
endif()
target_link_libraries(consumer PRIVATE weft::weft)
