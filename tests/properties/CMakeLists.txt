# Random cases of every op. WEFT_CASES in the environment says how many, and WEFT_SEED which is the first.
add_executable(weft_properties trial.cpp lists.cu lookups.cu maps.cu norms.cpp reductions.cu reducers.cu faults.cpp
  failures_test.cpp leaks_test.cpp results_test.cpp)
target_link_libraries(weft_properties PRIVATE weft_test_main weft_any)
weft_wrap(weft_properties cudaMallocFromPoolAsync cudaFuncGetAttributes cudaLaunchKernelExC cudaGetDevice
  cudaDeviceGetAttribute cudaPointerGetAttributes cudaDeviceCanAccessPeer)

foreach(suite IN ITEMS host gpu)
  weft_add_test(properties.${suite} ${suite} weft_properties ${suite} --source-file=*/results_test.cpp)
endforeach()
weft_add_test(failures.gpu gpu weft_properties gpu --source-file=*/failures_test.cpp)
if(NOT WEFT_SANITIZED)  # ASan has a heap and a leak check of its own.
  foreach(suite IN ITEMS host large)
    weft_add_test(leaks.${suite} ${suite} weft_properties ${suite} --source-file=*/leaks_test.cpp)
  endforeach()
endif()
