add_executable(c_api_tests ops_test.cpp executor_test.cpp)
target_link_libraries(c_api_tests PRIVATE weft_test_main weft::weft_c)
foreach(suite IN ITEMS host gpu)
  weft_add_test(c_api.${suite} ${suite} c_api_tests ${suite})
  weft_add_test(example.c_api.${suite} ${suite} c_api ${suite})
endforeach()

# The linker puts fake_runtime.cpp in the place of these functions, so that the GPU's two phases run without one.
add_library(weft_fake_runtime OBJECT fake_runtime.cpp)
target_link_libraries(weft_fake_runtime PUBLIC weft::weft)
weft_wrap(weft_fake_runtime cudaGetDevice cudaDeviceGetAttribute cudaFuncGetAttributes cudaFuncSetAttribute
  cudaMemGetInfo cudaPointerGetAttributes cudaOccupancyMaxActiveClusters cudaLaunchKernelExC)

add_executable(c_api_replay replay_test.cpp extremes_test.cpp ../support/allocations.cpp)
target_link_libraries(c_api_replay PRIVATE weft_c_objects weft_fake_runtime weft_test_main)
weft_add_test(c_api.replay host c_api_replay host)

weft_add_test(c_api.exports host ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:weft_c>
  -DHEADER=${PROJECT_SOURCE_DIR}/include/weft/weft.h -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)

add_executable(c_api_released released.c)
target_link_libraries(c_api_released PRIVATE weft::weft_c)
target_compile_definitions(c_api_released PRIVATE
  "PROJECT_VERSION=${PROJECT_VERSION_MAJOR} * 10000 + ${PROJECT_VERSION_MINOR} * 100 + ${PROJECT_VERSION_PATCH}")
set_target_properties(c_api_released PROPERTIES C_STANDARD 11)
weft_add_test(c_api.released host c_api_released)
