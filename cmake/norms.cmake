# weft::weft: the precompiled norms. It holds the core's objects too, so that -lweft gives everything.

# In the order of weft::dtype.
set(weft_known_dtypes float64 float32 float16 bfloat16)
set(weft_dtype_bits 0)
string(REPLACE "," ";" weft_dtypes "${WEFT_NORM_DTYPES}")
foreach(weft_dtype IN LISTS weft_dtypes)
  list(FIND weft_known_dtypes ${weft_dtype} weft_bit)
  if(weft_bit LESS 0)
    message(FATAL_ERROR "WEFT_NORM_DTYPES has '${weft_dtype}', which is not float16, bfloat16, float32 or float64")
  endif()
  math(EXPR weft_dtype_bits "${weft_dtype_bits} | (1 << ${weft_bit})")
endforeach()
if(weft_dtype_bits EQUAL 0)
  message(FATAL_ERROR "WEFT_NORM_DTYPES is empty. To build no norm, link weft::core")
endif()

# The longest to compile come first.
add_library(weft STATIC
  detail/norms/sample/backward.cu
  detail/norms/batch/backward.cu
  detail/norms/sample/forward.cu
  detail/norms/batch/forward.cu
  detail/norms/sync/stages.cu
  $<TARGET_OBJECTS:weft_core>)
add_library(weft::weft ALIAS weft)
weft_export_usage(weft)
target_compile_definitions(weft PRIVATE WEFT_DETAIL_NORM_DTYPES=${weft_dtype_bits})

set_target_properties(weft PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
weft_add_group(weft entries
  norms/arguments.cpp norms/batch/arguments.cpp norms/batch/entry.cpp norms/batch/mask.cpp
  norms/sample/entry.cpp norms/sync/entry.cpp)

# A parent project builds the norms only if it links them.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT WEFT_INSTALL)
  set_target_properties(weft PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
