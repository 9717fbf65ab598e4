# Installs the build, moves the installation, and builds and runs an outside project against it.
function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${WORK})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK}/installed)
file(RENAME ${WORK}/installed ${WORK}/moved)

file(GLOB_RECURSE package_files ${WORK}/moved/*.cmake)
foreach(package_file IN LISTS package_files)
  file(READ ${package_file} text)
  foreach(path IN ITEMS ${SOURCE} ${TOOLKIT})
    string(FIND "${text}" "${path}/" place)
    if(place GREATER_EQUAL 0)
      message(FATAL_ERROR "${package_file} names ${path}")
    endif()
  endforeach()
endforeach()

foreach(with_kernels IN ITEMS ON OFF)
  set(consumer ${WORK}/kernels-${with_kernels})
  run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${consumer} -G ${GENERATOR} --no-warn-unused-cli
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH=${WORK}/moved -DCMAKE_CXX_COMPILER=${CXX} -DCMAKE_CUDA_COMPILER=${NVCC}
    -DCUDAToolkit_ROOT=${TOOLKIT} -DEXAMPLES=${SOURCE}/examples -DWITH_KERNELS=${with_kernels})
  run(${CMAKE_COMMAND} --build ${consumer})
  run(${consumer}/consumer)
endforeach()

if(WITH_C)
  run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/c -B ${WORK}/c -G ${GENERATOR} -DCMAKE_PREFIX_PATH=${WORK}/moved
    -DCMAKE_C_COMPILER=${CC} -DCUDAToolkit_ROOT=${TOOLKIT} -DEXAMPLES=${SOURCE}/examples)
  run(${CMAKE_COMMAND} --build ${WORK}/c)
  run(${WORK}/c/consumer host)
endif()
