// The typed face of the one function that launches kernels.
#pragma once

#include <cstddef>
#include <type_traits>
#include <weft/engine/runtime.hpp>

// Whatever names a kernel is hidden. Each shared library registers its kernels with its own CUDA runtime, and a launch
// fails if the dynamic linker binds it to another library's copy.
#pragma GCC visibility push(hidden)

namespace weft::detail {

template <class... Parameters>
void launch(const gpu& on, const char* op, void (*kernel)(Parameters...), const launch_config& config,
            std::size_t shared_bytes, const std::type_identity_t<Parameters>&... arguments) {
  void* addresses[] = {const_cast<void*>(static_cast<const void*>(__builtin_addressof(arguments)))...};
  launch_kernel(on, op, reinterpret_cast<const void*>(kernel), config, shared_bytes, addresses);
}

}  // namespace weft::detail

#pragma GCC visibility pop
