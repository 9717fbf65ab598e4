add_executable(c_api_tests ops_test.cpp executor_test.cpp ../support/main.cpp)
target_link_libraries(c_api_tests PRIVATE weft_test_support weft::weft_c)
foreach(suite IN ITEMS host gpu)
  weft_add_test(c_api.${suite} ${suite} c_api_tests ${suite})
  weft_add_test(example.c_api.${suite} ${suite} c_api ${suite})
endforeach()

# The linker puts fake_runtime.cpp in the place of these functions, so that the GPU's two phases run without one.
add_executable(c_api_replay replay_test.cpp fake_runtime.cpp ../support/main.cpp)
target_link_libraries(c_api_replay PRIVATE weft_c_objects weft_test_support)
foreach(function IN ITEMS cudaGetDevice cudaDeviceGetAttribute cudaFuncGetAttributes cudaFuncSetAttribute
    cudaPointerGetAttributes cudaOccupancyMaxActiveClusters cudaLaunchKernelExC)
  target_link_options(c_api_replay PRIVATE LINKER:--wrap=${function})
endforeach()
weft_add_test(c_api.replay host c_api_replay host)

weft_add_test(c_api.exports host ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:weft_c>
  -DHEADER=${PROJECT_SOURCE_DIR}/include/weft/weft.h -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
