# libweft_c, and the ops on run-time dtypes behind it. Users of weft::weft need neither.
add_library(weft_any STATIC detail/any/copy_bits.cu detail/any/ops.cpp)
weft_add_instances(weft_any detail/any/any_typed.cu __half __nv_bfloat16 float double int32_t int64_t uint8_t)
target_link_libraries(weft_any PUBLIC weft)

# A test links these objects to a stand-in for the CUDA runtime.
add_library(weft_c_objects OBJECT detail/c/calls.cpp detail/c/executor.cpp detail/c/launch_list.cpp detail/c/status.cpp
  detail/c/tensors.cpp)
target_link_libraries(weft_c_objects PUBLIC weft_any)

add_library(weft_c SHARED)
add_library(weft::weft_c ALIAS weft_c)
target_link_libraries(weft_c PRIVATE weft_c_objects)
target_include_directories(weft_c PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# Hidden visibility alone would leave the standard library's templates and weft::error exported.
set(weft_exports ${PROJECT_SOURCE_DIR}/detail/c/exports.map)
target_link_options(weft_c PRIVATE LINKER:--version-script=${weft_exports} LINKER:--no-undefined)
set_target_properties(weft_c PROPERTIES
  LINK_DEPENDS ${weft_exports}
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR})

set_target_properties(weft_any weft_c_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  CUDA_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  CUDA_SEPARABLE_COMPILATION OFF)
weft_enable_warnings(weft_any)
weft_enable_warnings(weft_c_objects)
