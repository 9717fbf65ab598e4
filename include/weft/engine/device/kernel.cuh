// What every kernel has in common. Each takes two parameters: a typed job, and a plan that the compiled layer fills in.
#pragma once

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 750
#error "weft's kernels need sm_75 or later, and CUDA 12 defaults to sm_52: set -arch or CMAKE_CUDA_ARCHITECTURES"
#endif

// Whatever names a kernel is hidden. Each shared library registers its kernels with its own CUDA runtime, and a launch
// fails if the dynamic linker binds it to another library's copy.
#pragma GCC visibility push(hidden)

namespace weft::detail {

/// Every kernel calls this before it touches memory, because its launch may overlap the end of the one before it.
__device__ __forceinline__ void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Once every block has called this or ended, the next kernel's blocks may take up free places and wait there.
__device__ __forceinline__ void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Every call of a map's functor passes through here, so that a host-only one gives one compile error and not a dozen.
template <class F, class... Values>
__device__ __forceinline__ auto call_on_gpu(const F& f, const Values&... values) {
  return f(values...);
}

template <class Job, class Arguments>
const void* erase_kernel(void (*kernel)(Job, Arguments)) {
  return reinterpret_cast<const void*>(kernel);
}

}  // namespace weft::detail

#pragma GCC visibility pop
