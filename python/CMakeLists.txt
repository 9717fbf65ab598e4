# The Python package. It holds the headers and the static library too, for extensions.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(weft_python NOMINSIZE NB_SUPPRESS_WARNINGS src/arrays.cpp src/call.cpp src/library_scratch.cpp
  src/module.cpp src/training.cpp)
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _native)
target_link_libraries(weft_python PRIVATE weft_any)
target_compile_definitions(weft_python PRIVATE WEFT_PYTHON_VERSION="${PROJECT_VERSION}")
weft_enable_warnings(weft_python)

set(in_package COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS weft_python LIBRARY DESTINATION weft ${in_package})
install(TARGETS weft ARCHIVE DESTINATION weft/lib ${in_package})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION weft ${in_package})
install(DIRECTORY weft DESTINATION . ${in_package} PATTERN __pycache__ EXCLUDE)
