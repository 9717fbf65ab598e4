# Packs the build with CPack, and builds and runs outside projects against the unpacked archive.
include(${CMAKE_CURRENT_LIST_DIR}/outside.cmake)

run(${CMAKE_CPACK_COMMAND} --config ${BUILD}/CPackConfig.cmake -B ${WORK}/packed)
file(GLOB archive ${WORK}/packed/weft-*.tar.gz)
file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${WORK}/unpacked)
file(REMOVE_RECURSE ${WORK}/packed)
file(GLOB prefix ${WORK}/unpacked/*)

file(GLOB_RECURSE package_files ${prefix}/*.cmake)
foreach(package_file IN LISTS package_files)
  file(READ ${package_file} text)
  foreach(path IN ITEMS ${SOURCE} ${TOOLKIT})
    string(FIND "${text}" "${path}/" place)
    if(place GREATER_EQUAL 0)
      message(FATAL_ERROR "${package_file} names ${path}")
    endif()
  endforeach()
endforeach()

set(found -DROUTE=find_package -DCMAKE_PREFIX_PATH=${prefix} -DCUDAToolkit_ROOT=${TOOLKIT})
configure_consumer(ON OFF ${found})
run_consumer()
configure_consumer(OFF ON ${found})
run_consumer()

file(STRINGS ${SOURCE}/docs/building.md line REGEX "^nvcc ")
string(REPLACE "$WEFT/lib " "$WEFT/${LIBDIR} " line "${line}")
file(COPY_FILE ${WORK}/examples/agents.cu ${WORK}/examples/main.cu)
cmake_path(GET NVCC PARENT_PATH bin)
run(${CMAKE_COMMAND} -E env WEFT=${prefix} NVCC_CCBIN=${CXX} PATH=${bin}:$ENV{PATH}
  sh -c "cd examples && ${line} && ./main")

if(WITH_C)
  run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/c -B ${WORK}/c -G ${GENERATOR} -DCMAKE_PREFIX_PATH=${prefix}
    -DCMAKE_C_COMPILER=${CC} -DCUDAToolkit_ROOT=${TOOLKIT} -DEXAMPLES=${WORK}/examples)
  run(${CMAKE_COMMAND} --build ${WORK}/c)
  run(${WORK}/c/consumer host)
endif()
file(REMOVE_RECURSE ${WORK})
