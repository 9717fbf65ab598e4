# weft::core: the headers and the compiled layer, with no kernel.

# Gives a static library what the headers need of whatever links it.
function(weft_export_usage target)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

  # A directory must not be asked for a feature of a language that it lacks, or that its CMake does not know.
  set(cuda20 "$<$<CUDA_COMPILER_ID:NVIDIA>:cuda_std_20>")
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    set(cuda20 "$<INSTALL_INTERFACE:${cuda20}>")
    target_compile_options(${target} INTERFACE "$<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>>")
  endif()
  target_compile_features(${target} PRIVATE cxx_std_20 cuda_std_20
    INTERFACE "$<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>" ${cuda20})

  # These four only warn that device code calls a host function, and the kernel then stores nothing.
  target_compile_options(${target} PUBLIC
    "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--extended-lambda;--diag-error=20011,20013,20014,20015>")

  # One runtime for weft and the target that links it, since each runtime knows only its own kernels.
  # Threads are linked by name, since FindThreads fails in a project that has only CUDA.
  set(shared_runtime "$<STREQUAL:$<UPPER_CASE:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>>,SHARED>")
  target_link_libraries(${target}
    PUBLIC "$<IF:${shared_runtime},CUDA::cudart,CUDA::cudart_static>"
    PRIVATE pthread ${CMAKE_DL_LIBS})
  weft_hide_symbols(${target})
  weft_enable_warnings(${target})
endfunction()

add_library(weft_core STATIC)
add_library(weft::core ALIAS weft_core)
weft_export_usage(weft_core)

# Most of a small file's time goes to the standard headers, so the files of a group compile as one.
set_target_properties(weft_core PROPERTIES EXPORT_NAME core UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
function(weft_add_group target group)
  list(TRANSFORM ARGN PREPEND detail/ OUTPUT_VARIABLE sources)
  target_sources(${target} PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endfunction()

weft_add_group(weft_core checks
  adapters/dlpack.cpp adapters/elements.cpp adapters/mdspan.cpp adapters/pitched.cpp adapters/thrust.cpp
  checks/bind.cpp checks/memory_checks.cpp checks/overlap.cpp checks/reach.cpp
  checks/bind_lists.cpp checks/clashes.cpp checks/list_memory.cpp
  support/message.cpp view/layout.cpp view/operands.cpp)
weft_add_group(weft_core plans
  plan/axes.cpp plan/explain.cpp plan/grid.cpp plan/misses.cpp plan/table.cpp plan/taken.cpp
  plan/lists/explain.cpp plan/lists/launches.cpp plan/lists/members.cpp
  plan/map/tiles.cpp plan/map/vectors.cpp
  plan/normalize/box_costs.cpp plan/normalize/box_layout.cpp plan/normalize/box_walks.cpp plan/normalize/boxes.cpp
  plan/normalize/cells.cpp plan/normalize/costs.cpp plan/normalize/options.cpp plan/normalize/rows.cpp
  plan/normalize/tables.cpp plan/normalize/team_layout.cpp plan/normalize/teams.cpp
  plan/reduce/splits.cpp plan/reduce/tiles.cpp plan/reduce/vectors.cpp
  plan/tiles/layout.cpp plan/tiles/shape.cpp plan/tiles/walks.cpp)
weft_add_group(weft_core runs
  cuda/device.cpp cuda/driver.cpp cuda/launch.cpp cuda/recorder.cpp cuda/scratch.cpp
  host/lists.cpp run/lists.cpp
  host/map.cpp host/reduce.cpp host/strip_buffers.cpp
  run/map.cpp run/normalize.cpp run/one_pass.cpp run/reduce.cpp run/reducing.cpp run/remembered.cpp run/schedule.cpp)
