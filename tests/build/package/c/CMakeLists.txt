# An outside project in plain C99, which sees no CUDA header.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C)

find_package(weft 0.1 REQUIRED)

add_executable(consumer ${EXAMPLES}/c_api.c)
target_link_libraries(consumer PRIVATE weft::weft_c)
target_compile_options(consumer PRIVATE -std=c99 -pedantic-errors)
