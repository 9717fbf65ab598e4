# A library that PyTorch loads. It asks the Python where PyTorch is, since find_package(Torch) rewrites the CUDA flags.
execute_process(
  COMMAND ${WEFT_TORCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/torch_paths.py
  OUTPUT_VARIABLE torch_paths
  COMMAND_ERROR_IS_FATAL ANY)
foreach(key IN ITEMS includes libraries abi)
  string(JSON torch_${key} GET "${torch_paths}" ${key})
endforeach()

add_library(pytorch_extension MODULE extension.cpp broadcast_sum.cu)
target_include_directories(pytorch_extension SYSTEM PUBLIC ${torch_includes})
target_link_libraries(pytorch_extension PRIVATE square3 weft::weft ${torch_libraries})
# As torch.utils.cpp_extension builds: with the half types' operators and conversions switched off.
target_compile_definitions(pytorch_extension PRIVATE
  _GLIBCXX_USE_CXX11_ABI=${torch_abi}
  __CUDA_NO_HALF_OPERATORS__
  __CUDA_NO_HALF_CONVERSIONS__
  __CUDA_NO_HALF2_OPERATORS__
  __CUDA_NO_BFLOAT16_CONVERSIONS__)
weft_enable_warnings(pytorch_extension)
# g++ 13 sees an overrun, which is none, in the std::vector<bool> of PyTorch's autograd::Function.
set_source_files_properties(extension.cpp PROPERTIES COMPILE_OPTIONS "-Wno-array-bounds;-Wno-stringop-overflow")
