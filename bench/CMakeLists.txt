# The calls that the benchmark times, and the planner's model, behind C functions.
add_library(weft_bench SHARED cub.cu entry.cpp hold.cu maps.cu norms.cpp own_norms.cu plans.cpp reductions.cu)
target_link_libraries(weft_bench PRIVATE weft::weft)
weft_enable_warnings(weft_bench)

add_executable(weft_costs costs.cu)
target_link_libraries(weft_costs PRIVATE weft::core)
weft_enable_warnings(weft_costs)

add_executable(weft_planning planning.cpp)
target_link_libraries(weft_planning PRIVATE weft::core)
weft_enable_warnings(weft_planning)

add_subdirectory(user_ops)
