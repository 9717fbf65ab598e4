# CMake before 3.25.2 does not know that nvcc has C++20. Every directory that compiles CUDA with weft needs to be told,
# a parent project's too, so the two options go into the cache.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  if(CMAKE_CUDA_COMPILE_FEATURES AND NOT cuda_std_20 IN_LIST CMAKE_CUDA_COMPILE_FEATURES)
    list(APPEND CMAKE_CUDA_COMPILE_FEATURES cuda_std_20)
  endif()
endif()
