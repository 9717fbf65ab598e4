// Allocates a norm's results, and hands its tensors to weft's kernels. The tensors' device must be the current one.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/CPUAllocator.h>

#include <weft/error.hpp>

#include "norm.hpp"

namespace weft::python {

inline c10::Allocator* gpu_allocator() { return at::detail::getCUDAHooks().getCUDADeviceAllocator(); }

inline bool has_memory(const Tensor& tensor) { return !is_wrapper(tensor) && !tensor.is_meta(); }

/// `at::empty` on the device of `beside`, without the half microsecond that the dispatcher takes.
inline Tensor allocate(const Tensor& beside, c10::SymIntArrayRef shape, at::ScalarType type,
                       at::MemoryFormat layout = at::MemoryFormat::Contiguous) {
  if (!has_memory(beside)) return at::empty_symint(shape, beside.options().dtype(type), layout);
  const bool is_cuda = beside.is_cuda();
  return at::detail::empty_generic(
      c10::asIntArrayRefUnchecked(shape), is_cuda ? gpu_allocator() : c10::GetCPUAllocator(),
      c10::DispatchKeySet(is_cuda ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU), type, layout);
}

/// The same for `at::empty_like`.
inline Tensor allocate_like(const Tensor& tensor, at::MemoryFormat layout = at::MemoryFormat::Preserve) {
  if (layout == at::MemoryFormat::Preserve) {
    if (!has_memory(tensor) || !tensor.is_non_overlapping_and_dense()) return at::empty_like(tensor);
    Tensor result = allocate(tensor, tensor.sym_sizes(), tensor.scalar_type());
    result.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides());
    return result;
  }
  return allocate(tensor, tensor.sym_sizes(), tensor.scalar_type(), layout);
}

inline raw_array raw_at(const Tensor& tensor, void* data) {
  const at::IntArrayRef shape = tensor.sizes(), strides = tensor.strides();
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a norm that fits has only such tensors
  const element type = *element_of(tensor.scalar_type());
  return {true, data, type, {shape.data(), shape.size()}, {strides.data(), strides.size()}};
}

/// Asking for a pointer to write would copy a tensor that shares its memory until it is written.
inline raw_array to_read(const Tensor& tensor) {
  return tensor.defined() ? raw_at(tensor, const_cast<void*>(tensor.const_data_ptr())) : raw_array{};
}
inline raw_array to_write(const Tensor& tensor) {
  return tensor.defined() ? raw_at(tensor, tensor.mutable_data_ptr()) : raw_array{};
}
inline raw_array to_read(const maybe& tensor) { return tensor ? to_read(*tensor) : raw_array{}; }
inline raw_array to_write(const maybe& tensor) { return tensor ? to_write(*tensor) : raw_array{}; }

inline raw_statistics statistics_of(const raw_array& mean, const raw_array& invstd) {
  return {invstd.present, mean.data, invstd.data, invstd.type};
}

/// All but the results and the saved statistics.
inline raw_norm raw_of(const norm& call) {
  const bool updates = call.kind == norm_kind::batch;
  return {.kind = call.kind,
          .activation = call.activation,
          .size = call.size,
          .momentum = call.momentum,
          .eps = call.eps,
          .weight_offset = call.weight_offset,
          .negative_slope = call.negative_slope,
          .input = to_read(call.input),
          .weight = to_read(call.weight),
          .bias = to_read(call.bias),
          .residual = to_read(call.residual),
          .running_mean = updates ? to_write(call.running_mean) : to_read(call.running_mean),
          .running_var = updates ? to_write(call.running_var) : to_read(call.running_var),
          .device_momentum = to_read(call.device_momentum)};
}

/// Whether a check failed, so that nothing was written.
inline bool is_refusal(const error& failure) { return failure.code() != error_code::cuda_failure; }

inline void launch(step what, c10::Device device, const raw_norm& raw) {
  if (device.is_cpu()) return kernels->run(what, {}, raw);
  const place gpu{device.index(), [](std::size_t bytes) { return gpu_allocator()->raw_allocate(bytes); },
                  [](void* memory) { gpu_allocator()->raw_deallocate(memory); }};
  try {
    kernels->run(what, gpu, raw);
  } catch (const error& failure) {
    TORCH_CHECK_WITH(OutOfMemoryError, std::string_view(failure.what()).find("out of memory") == std::string_view::npos,
                     failure.what());
    throw;
  }
}

}  // namespace weft::python
