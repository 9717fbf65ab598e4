cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "Your GPU, from 75 up")
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(tutorial LANGUAGES CXX CUDA)

add_subdirectory(../.. weft)  # the path to weft
add_executable(tutorial main.cu)
target_link_libraries(tutorial PRIVATE weft::core)
