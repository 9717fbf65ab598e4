# libweft_c, the shared library behind weft/weft.h.

# A test links these objects to a stand-in for the CUDA runtime.
add_library(weft_c_objects OBJECT detail/c_api/any_calls.cpp detail/c_api/batch_norm_calls.cpp detail/c_api/executor.cpp
  detail/c_api/launch_list.cpp detail/c_api/sample_norm_calls.cpp detail/c_api/add_norm_calls.cpp
  detail/c_api/activated_calls.cpp detail/c_api/status.cpp detail/c_api/tensors.cpp)
target_link_libraries(weft_c_objects PUBLIC weft_any)

add_library(weft_c SHARED)
add_library(weft::weft_c ALIAS weft_c)
target_link_libraries(weft_c PRIVATE weft_c_objects)
target_include_directories(weft_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

# Hidden visibility alone would leave the standard library's templates and weft::error exported.
set(weft_exports ${PROJECT_SOURCE_DIR}/detail/c_api/exports.map)
target_link_options(weft_c PRIVATE LINKER:--version-script=${weft_exports})
if(NOT WEFT_SANITIZED)  # There the program brings the sanitizers' functions.
  target_link_options(weft_c PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(weft_c PROPERTIES
  LINK_DEPENDS ${weft_exports}
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR})

weft_hide_symbols(weft_c_objects)
weft_enable_warnings(weft_c_objects)
