find_package(doctest 2.4.9 QUIET)
if(NOT doctest_FOUND)
  message(STATUS "weft: doctest is not installed, so fetching it")
  include(FetchContent)
  FetchContent_Declare(doctest GIT_REPOSITORY https://github.com/doctest/doctest.git GIT_TAG v2.4.12 GIT_SHALLOW ON SYSTEM)
  set(DOCTEST_NO_INSTALL ON)
  FetchContent_MakeAvailable(doctest)
endif()

# A test that needs a GPU exits with 77 where there is none.
function(weft_add_test name label)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${label})
  if(NOT label STREQUAL "host" AND NOT WEFT_REQUIRE_GPU)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endfunction()

function(weft_add_disabled_test name label)
  weft_add_test(${name} ${label} ${CMAKE_COMMAND} -E false)
  set_tests_properties(${name} PROPERTIES DISABLED ON)
endfunction()

# In whatever links `target`, calls of these functions go to __wrap_<function>.
function(weft_wrap target)
  list(TRANSFORM ARGN PREPEND LINKER:--wrap= OUTPUT_VARIABLE options)
  target_link_options(${target} PUBLIC ${options})
endfunction()

add_library(weft_test_support STATIC support/layouts.cpp support/norm_model.cpp support/split_batch.cpp support/tensor.cpp
  support/testing.cpp)
target_link_libraries(weft_test_support PUBLIC weft::weft doctest::doctest ${CMAKE_DL_LIBS})
target_compile_definitions(weft_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The host code of the tests takes longer to optimize than to run.
target_compile_options(weft_test_support PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O1> $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0>)

add_library(weft_test_main OBJECT support/main.cpp)
target_link_libraries(weft_test_main PUBLIC weft_test_support)

# The unit tests are one program. Each file and suite runs in a process of its own.
add_executable(weft_tests support/allocations.cpp support/plans.cpp support/sums.cu support/tile_walks.cpp)
target_link_libraries(weft_tests PRIVATE weft_test_main)

function(weft_add_test_file file)
  if(WEFT_SANITIZED AND NOT host IN_LIST ARGN)  # That build has no GPU code.
    return()
  endif()
  target_sources(weft_tests PRIVATE ${file})
  string(REGEX REPLACE ".*/(.*)_test[.].*" "\\1" name ${file})
  foreach(suite IN LISTS ARGN)
    weft_add_test(${name}.${suite} ${suite} weft_tests ${suite} --source-file=*/${file})
  endforeach()
endfunction()

weft_add_test_file(core/view_test.cpp host)
weft_add_test_file(core/overlap_test.cpp host)
weft_add_test_file(core/plan_test.cpp host)
weft_add_test_file(normalize/normalize_plan_test.cpp host)
weft_add_test_file(normalize/rows_plan_test.cpp host)
weft_add_test_file(core/launch_test.cu host gpu)
weft_add_test_file(map/map_test.cu host gpu)
weft_add_test_file(core/numbers_test.cu host gpu)
weft_add_test_file(reduce/reduce_test.cu host gpu)
weft_add_test_file(reduce/reducers_test.cu host gpu)
weft_add_test_file(map/tiles_test.cu host gpu)
weft_add_test_file(core/operands_test.cu host gpu)
weft_add_test_file(reduce/fused_reduce_test.cu host gpu)
weft_add_test_file(reduce/reduce_into_test.cu host gpu)
weft_add_test_file(core/choose_test.cu host gpu)
weft_add_test_file(core/errors_test.cu host gpu)
weft_add_test_file(core/small_arrays_test.cu host gpu)
weft_add_test_file(norms/batch_norm_test.cpp host gpu)
weft_add_test_file(norms/batch_norm_layouts_test.cpp host gpu)
weft_add_test_file(normalize/normalize_test.cu host gpu)
weft_add_test_file(normalize/totals_test.cu host gpu)
weft_add_test_file(norms/fused_norm_test.cpp host gpu)
weft_add_test_file(norms/activations_test.cpp host gpu)
weft_add_test_file(norms/mask_test.cpp host gpu)
weft_add_test_file(norms/norms_test.cpp host gpu)
weft_add_test_file(norms/row_norms_test.cpp host gpu)
weft_add_test_file(norms/momentum_test.cpp host gpu)
weft_add_test_file(norms/sync_batch_norm_test.cpp host gpu)
weft_add_test_file(normalize/teams_test.cu gpu)
weft_add_test_file(normalize/beside_test.cu gpu)
weft_add_test_file(runtime/barriers_test.cu gpu)
find_program(WEFT_COMPUTE_SANITIZER compute-sanitizer HINTS ${CUDAToolkit_BIN_DIR})
if(WEFT_COMPUTE_SANITIZER)
  weft_add_test(races.gpu gpu ${CMAKE_CURRENT_SOURCE_DIR}/runtime/races.sh ${WEFT_COMPUTE_SANITIZER}
    $<TARGET_FILE:weft_tests> gpu "--test-case=*of few elements*")
else()
  message(STATUS "weft: compute-sanitizer is not installed, so the test for races is disabled")
  weft_add_disabled_test(races gpu)
endif()
weft_add_test_file(runtime/capture_test.cpp gpu)
weft_add_test_file(runtime/context_test.cpp gpu driver)
weft_add_test_file(runtime/allocation_test.cu host gpu)
weft_add_test_file(runtime/stream_test.cu gpu)
weft_add_test_file(runtime/full_gpu_test.cpp large)
weft_add_test_file(runtime/large_test.cu large)
weft_add_test_file(norms/large_norms_test.cu large)
if(NOT WEFT_SANITIZED)
  set_tests_properties(large.large large_norms.large PROPERTIES RESOURCE_LOCK gpu_memory)
  set_tests_properties(beside.gpu full_gpu.large PROPERTIES RUN_SERIAL ON)  # They need the GPU to themselves.
endif()

weft_add_test_file(adapters/pitched_test.cpp host gpu)
weft_add_test_file(adapters/thrust_test.cu host gpu)
if(WEFT_SANITIZED)  # Thrust's references pass their system as a null pointer.
  set_source_files_properties(adapters/thrust_test.cu PROPERTIES COMPILE_OPTIONS -Xcompiler=-fno-sanitize=null)
endif()
weft_add_test_file(adapters/mdspan_test.cu host gpu)
# mdspan then checks its own preconditions.
set_source_files_properties(adapters/mdspan_test.cu PROPERTIES COMPILE_DEFINITIONS CCCL_ENABLE_ASSERTIONS)
if(EXISTS ${weft_dlpack_copy})
  weft_add_test_file(adapters/dlpack_test.cpp host gpu driver)
  set_source_files_properties(adapters/dlpack_test.cpp PROPERTIES COMPILE_OPTIONS -isystem${weft_dlpack_dir})
  weft_add_test(example.dlpack.host host dlpack host)
  weft_add_test(example.dlpack.gpu gpu dlpack gpu)
else()
  weft_add_disabled_test(dlpack host)
endif()

# The checks as a build with fewer dtypes compiles them.
add_executable(dtypes_test norms/dtypes_test.cpp ../detail/norms/arguments.cpp)
target_compile_definitions(dtypes_test PRIVATE WEFT_DETAIL_NORM_DTYPES=0b1010)
target_link_libraries(dtypes_test PRIVATE weft_test_main)
weft_add_test(dtypes.host host dtypes_test host)

add_subdirectory(ranks)
if(WEFT_BUILD_C)
  add_subdirectory(c_api)
  add_subdirectory(properties)
endif()

foreach(executor IN ITEMS host gpu)
  foreach(example IN ITEMS broadcast_sum custom_op agents batch_norm active_tiles adam broadcast_backward dropout images
      own_norm quantize_fp8 rms_backward softmax thrust_and_mdspan)
    weft_add_test(example.${example}.${executor} ${executor} ${example} ${executor})
  endforeach()
  if(TARGET pytorch_extension)
    weft_add_test(example.pytorch_extension.${executor} ${executor} ${WEFT_TORCH_PYTHON}
      ${PROJECT_SOURCE_DIR}/examples/pytorch_extension/main.py $<TARGET_FILE:pytorch_extension> ${executor})
  endif()
endforeach()

if(WEFT_BUILD_PYTHON)
  set(site ${CMAKE_CURRENT_BINARY_DIR}/site)
  weft_add_test(python.install host ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component python --prefix ${site})
  set_tests_properties(python.install PROPERTIES FIXTURES_SETUP python COST 200)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  weft_add_test(python.host host ${Python_EXECUTABLE} -m pytest -q -m "not gpu" ${PROJECT_SOURCE_DIR}/python/tests)
  weft_add_test(python.gpu gpu ${Python_EXECUTABLE} -m pytest -q -m gpu ${PROJECT_SOURCE_DIR}/python/tests)
  set_tests_properties(python.host python.gpu PROPERTIES
    FIXTURES_REQUIRED python
    COST 200  # the longest, so they start first
    ENVIRONMENT_MODIFICATION PYTHONPATH=path_list_prepend:${site})
endif()

if(WEFT_SANITIZED)
  add_subdirectory(fuzz)
  return()  # The rest test what compilers and linkers make of weft.
endif()

add_subdirectory(build)
