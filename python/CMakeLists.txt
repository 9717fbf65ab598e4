# The Python package. It holds the headers and the static libraries too, for extensions and `elementwise`.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(weft_python NOMINSIZE NB_SUPPRESS_WARNINGS src/arrays.cpp src/built_op.cpp src/call.cpp
  src/kernel_table.cpp src/library_scratch.cpp src/module.cpp src/replays.cpp src/bookkeeping.cu src/torch_tensors.cpp)
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _native CUDA_VISIBILITY_PRESET hidden)
target_link_libraries(weft_python PRIVATE weft_any)
target_compile_definitions(weft_python PRIVATE WEFT_PYTHON_VERSION="${PROJECT_VERSION}")
weft_enable_warnings(weft_python)
add_dependencies(weft_python weft_core)  # The package holds its archive.

set(in_package COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS weft_python LIBRARY DESTINATION weft ${in_package})
install(TARGETS weft weft_core ARCHIVE DESTINATION weft/lib ${in_package})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION weft ${in_package})
install(DIRECTORY weft DESTINATION . ${in_package} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY src/elementwise/ DESTINATION weft/source ${in_package})
install(DIRECTORY src/torch/ DESTINATION weft/torch/source ${in_package})

# PyTorch's operators, if this Python has PyTorch. Otherwise the package builds them from that source at first use.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import torch; torch.Tensor.__dlpack_c_exchange_api__"
  RESULT_VARIABLE lacks_torch
  OUTPUT_QUIET ERROR_QUIET)
if(NOT lacks_torch)
  set(built ${CMAKE_CURRENT_BINARY_DIR}/built)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/weft/torch/_build.py)
  file(GLOB sources CONFIGURE_DEPENDS src/torch/*)
  add_custom_command(OUTPUT operators.stamp
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${built}
    COMMAND ${CMAKE_COMMAND} -E env CXX=${CMAKE_CXX_COMPILER} ${Python_EXECUTABLE} ${script}
      ${CMAKE_CURRENT_SOURCE_DIR}/src/torch ${PROJECT_SOURCE_DIR}/include ${built}
      $<$<BOOL:${WEFT_WARNINGS_AS_ERRORS}>:--strict>
    COMMAND ${CMAKE_COMMAND} -E touch operators.stamp
    DEPENDS ${sources} ${script}
    COMMENT "Building weft's operators for PyTorch"
    VERBATIM COMMAND_EXPAND_LISTS)
  add_custom_target(weft_torch_operators DEPENDS operators.stamp)
  add_dependencies(weft_python weft_torch_operators)
  install(DIRECTORY ${built} DESTINATION weft/torch ${in_package})
endif()
