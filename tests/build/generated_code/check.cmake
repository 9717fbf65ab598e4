# Compiles kernels.cu for sm_90, and reads what came out. It needs no GPU.
execute_process(
  COMMAND ${NVCC} -ccbin ${CXX} -std=c++20 -arch=sm_90 -ptx -I${SOURCE}/include ${CMAKE_CURRENT_LIST_DIR}/kernels.cu
    -o kernels.ptx
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(
  COMMAND ${NVCC} -ccbin ${CXX} -arch=sm_90 -cubin kernels.ptx -o kernels.cubin
    -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error
  COMMAND_ERROR_IS_FATAL ANY)
file(READ kernels.ptx ptx)

# Sets `body` to the code of the kernel whose mangled name has this part.
function(find_kernel name)
  string(REGEX MATCH "[.]entry [A-Za-z0-9_]*${name}.*" rest "${ptx}")
  if(NOT rest)
    message(FATAL_ERROR "there is no kernel ${name}")
  endif()
  string(SUBSTRING "${rest}" 1 -1 rest)
  string(FIND "${rest}" ".entry" end)
  string(SUBSTRING "${rest}" 0 ${end} rest)
  set(body "${rest}" PARENT_SCOPE)
endfunction()

function(require kernel instruction what)
  find_kernel(${kernel})
  if(NOT body MATCHES "${instruction}")
    message(FATAL_ERROR "${kernel} has no ${what}")
  endif()
endfunction()

set(normalize_kernels normalize_kernelILb0 normalize_kernelILb1 normalize_segments_kernel)
set(hint "([.]L2::cache_hint)?")
foreach(kernel IN ITEMS map_kernelILi8 reduce_rows_kernelILi8 reduce_columns_kernelILi8 normalize_rows_kernel
    map_lists_kernelILi8 reduce_lists_kernelILi8)
  require(${kernel} "ld[.]global[.]v4[.]u32" "16-byte load")
endforeach()
foreach(kernel IN ITEMS map_tiles_kernel reduce_tiles_kernel ${normalize_kernels})
  require(${kernel} "cp[.]async[.]cg[.]shared[.]global${hint} [^;]*, 16" "16-byte copy to shared memory")
endforeach()
foreach(kernel IN ITEMS map_kernelILi8 map_lists_kernelILi8 map_tiles_kernel normalize_rows_kernel ${normalize_kernels})
  require(${kernel} "st[.]global${hint}[.]v4[.]u32" "16-byte store")
endforeach()

# A wider operand, a mask or a lookup leaves an op its vectors of 16 bytes, which the kernel's first argument counts.
set(any "[A-Za-z0-9_]*")
set(masked_softmax normalize_rows_kernelILi8${any}masked_softmax)
foreach(kernel IN ITEMS ${masked_softmax} map_kernelILi8${any}rotation map_kernelILi4${any}stencil
    map_kernelILi8${any}embedding)
  require(${kernel} "ld[.]global[.]v4[.]u32" "16-byte load")
  require(${kernel} "st[.]global[.]v4[.]u32" "16-byte store")
endforeach()
require(${masked_softmax} "ld[.]global[.]v2[.]u32" "8-byte load of the mask")
require(normalize_boxes_kernel "cp[.]async[.]cg[.]shared[.]global [^;]*, 16" "16-byte copy to shared memory")
require(normalize_boxes_kernel "st[.]global[.]v4[.]u32" "16-byte store")

if(ptx MATCHES "[ \t](div|rem)[.][su]")
  message(FATAL_ERROR "a kernel divides integers")
endif()

# By hand the gradients are dy * b, dy * a and -dy. Partials that are absent must cost nothing.
find_kernel(three_gradients)
string(REGEX MATCHALL "[ \t](add|sub|mul|fma|selp)[.a-z]*[.]f32" arithmetic "${body}")
list(LENGTH arithmetic count)
if(NOT count EQUAL 2)
  message(FATAL_ERROR "the gradients of a * b - c take ${count} operations, not 2")
endif()

# A launch may overlap the kernel before it, so each must wait.
string(REGEX MATCHALL "[.]entry [A-Za-z0-9_]+" entries "${ptx}")
list(FILTER entries INCLUDE REGEX "4weft")
foreach(entry IN LISTS entries)
  string(REPLACE ".entry " "" kernel ${entry})
  require(${kernel} "griddepcontrol[.]wait" "wait for earlier kernels")
endforeach()
