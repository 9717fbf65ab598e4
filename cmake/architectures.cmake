# The user's architectures, else this machine's GPUs, else sm_75 with PTX, which every later GPU can run.
# A parent's cache keeps the default that CMake put there, which a later run must not take for a choice.
if(NOT weft_architectures_chosen AND NOT PROJECT_IS_TOP_LEVEL)
  set(WEFT_UNCHOSEN_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CACHE INTERNAL "")
endif()
if(NOT weft_architectures_chosen OR "${CMAKE_CUDA_ARCHITECTURES}" STREQUAL "$CACHE{WEFT_UNCHOSEN_ARCHITECTURES}")
  if(CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")
    string(REPLACE "-real" "" weft_architectures "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
  else()
    set(weft_architectures 75)
    message(NOTICE "weft: this machine has no GPU, so the build is for sm_75. On any later GPU the driver then compiles "
      "the norms from PTX at first use, about 10 s for each file and dtype, and they lack that GPU's clusters and "
      "overlapping launches. Name your GPUs, as in -DCMAKE_CUDA_ARCHITECTURES=\"80;90\" or CUDAARCHS=\"80;90\".")
  endif()
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_CUDA_ARCHITECTURES "${weft_architectures}" CACHE STRING "CUDA architectures" FORCE)
  else()
    set(CMAKE_CUDA_ARCHITECTURES "${weft_architectures}")
  endif()
  message(STATUS "weft: no CMAKE_CUDA_ARCHITECTURES given, so building for ${weft_architectures}")
endif()

foreach(weft_architecture IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(weft_architecture MATCHES "^([0-9]+)" AND CMAKE_MATCH_1 LESS 75)
    message(FATAL_ERROR "weft needs sm_75 or later, but CMAKE_CUDA_ARCHITECTURES has ${weft_architecture}")
  endif()
endforeach()
