# The ops on run-time dtypes, which the C library and the Python package share. Users of weft::weft do not need them.
add_library(weft_any STATIC detail/any/copy_bits.cu detail/any/ops.cpp)
weft_add_instances(weft_any detail/any/any_typed.cu __half __nv_bfloat16 float double int32_t int64_t uint8_t)
target_link_libraries(weft_any PUBLIC weft)

weft_hide_symbols(weft_any)
weft_enable_warnings(weft_any)
