# The installed package. It holds no absolute path, so it can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(weft_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
install(TARGETS weft weft_core EXPORT weft-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(WEFT_BUILD_C)
  install(TARGETS weft_c EXPORT weft-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endif()
install(DIRECTORY include/weft TYPE INCLUDE)
install(EXPORT weft-targets NAMESPACE weft:: DESTINATION ${weft_package_dir})

configure_file(cmake/weft-config.cmake.in weft-config.cmake @ONLY)
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/weft-config.cmake
  ${PROJECT_BINARY_DIR}/weft-config-version.cmake
  cmake/weft-cuda20.cmake
  DESTINATION ${weft_package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR}-cuda${CUDAToolkit_VERSION_MAJOR})
  include(CPack)
endif()
