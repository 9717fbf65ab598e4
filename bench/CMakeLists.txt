# The calls that main.py times, behind one C function.
add_library(weft_bench SHARED cub.cu entry.cpp maps.cu norms.cpp reductions.cu)
target_link_libraries(weft_bench PRIVATE weft::weft)
weft_enable_warnings(weft_bench)

add_executable(weft_costs costs.cu)
target_link_libraries(weft_costs PRIVATE weft::weft)
weft_enable_warnings(weft_costs)
