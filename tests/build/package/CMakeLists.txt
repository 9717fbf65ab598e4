# The ways to get weft that do not compile its norms again. `./run packages` has the others.
set(toolchain -DSOURCE=${PROJECT_SOURCE_DIR} -DGENERATOR=${CMAKE_GENERATOR} -DCXX=${CMAKE_CXX_COMPILER}
  -DNVCC=${CMAKE_CUDA_COMPILER})

if(WEFT_INSTALL)
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
  weft_add_test(package.archive host ${CMAKE_COMMAND} ${toolchain} -DBUILD=${PROJECT_BINARY_DIR} -DTOOLKIT=${toolkit}
    -DLIBDIR=${CMAKE_INSTALL_LIBDIR} -DWITH_C=${WEFT_BUILD_C} -DCC=${CMAKE_C_COMPILER}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/archive.cmake)
endif()

weft_add_test(package.add_subdirectory host ${CMAKE_COMMAND} ${toolchain} -DROUTE=add_subdirectory -DWITH_KERNELS=OFF -DWITH_NORMS=ON
  -P ${CMAKE_CURRENT_SOURCE_DIR}/subproject.cmake)
weft_add_test(package.fetch_content host ${CMAKE_COMMAND} ${toolchain} -DROUTE=FetchContent -DWITH_KERNELS=ON -DWITH_NORMS=OFF -DBUILDS=ON
  -P ${CMAKE_CURRENT_SOURCE_DIR}/subproject.cmake)
