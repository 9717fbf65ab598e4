# The ops on run-time dtypes, which the C library and the Python package share. Users of weft::weft do not need them.
add_library(weft_any STATIC detail/ops/copy.cu detail/ops/arithmetic.cu detail/ops/totals.cu detail/ops/ops.cpp)
target_link_libraries(weft_any PUBLIC weft)

weft_hide_symbols(weft_any)
weft_enable_warnings(weft_any)
