# libFuzzer steers by the branches of the checks and the planners. The GPU is the stand-in of the C API's tests.
foreach(target IN ITEMS weft_core weft weft_any weft_c_objects)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=fuzzer-no-link>)
endforeach()

foreach(name IN ITEMS c_api dlpack)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_include_directories(${name}_fuzzer SYSTEM PRIVATE ${weft_dlpack_dir})
  target_compile_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name}_fuzzer PRIVATE weft_c_objects weft_fake_runtime)
  weft_add_test(fuzz.${name} host ${name}_fuzzer -seed=1 -runs=50000 -len_control=0 -max_len=256 -timeout=10 -verbosity=0)
endforeach()
