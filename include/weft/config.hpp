// Macros that let one definition serve the host compiler and nvcc.
#pragma once

#include <weft/version.h>

/// Marks a function as callable on both executors. It is empty outside CUDA files.
#ifdef __CUDACC__
#define WEFT_HOST_DEVICE __host__ __device__
#else
#define WEFT_HOST_DEVICE
#endif

// Loop hints for code that the host compiler also reads, and would warn about.
#ifdef __CUDA_ARCH__
#define WEFT_DETAIL_UNROLL _Pragma("unroll")
#define WEFT_DETAIL_KEEP_LOOP _Pragma("unroll 1")
#else
#define WEFT_DETAIL_UNROLL
#define WEFT_DETAIL_KEEP_LOOP
#endif
