# What compilers and linkers make of weft.

# A test that builds a target, which is left out of the build itself.
function(weft_add_build_test name target)
  set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  weft_add_test(${name} host ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target ${target})
  set_tests_properties(${name} PROPERTIES RESOURCE_LOCK build)
endfunction()

add_subdirectory(headers)
add_subdirectory(misuse)
add_subdirectory(list_misuse)
add_subdirectory(package)
add_subdirectory(snippets)
add_subdirectory(two_libraries)
weft_add_test(generated_code host ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DCXX=${CMAKE_CXX_COMPILER}
  -DNVCC=${CMAKE_CUDA_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/generated_code/check.cmake)
