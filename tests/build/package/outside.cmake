# A folder outside the checkout, WORK, with a copy of the examples and of a project that builds two of them.
execute_process(COMMAND mktemp -d -t weft.XXXXXX OUTPUT_VARIABLE WORK OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
file(COPY ${SOURCE}/examples ${CMAKE_CURRENT_LIST_DIR}/consumer DESTINATION ${WORK})

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${WORK} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(configure_consumer with_kernels with_norms)
  file(REMOVE_RECURSE ${WORK}/build)
  run(${CMAKE_COMMAND} -S consumer -B build -G ${GENERATOR} --no-warn-unused-cli -DCMAKE_CXX_COMPILER=${CXX}
    -DCMAKE_CUDA_COMPILER=${NVCC} -DWITH_KERNELS=${with_kernels} -DWITH_NORMS=${with_norms} ${ARGN})
endfunction()

# Its programs run on the GPU if there is one.
function(run_consumer)
  run(${CMAKE_COMMAND} --build build)
  run(${CMAKE_CTEST_COMMAND} --test-dir build --verbose --no-tests=error)
endfunction()
