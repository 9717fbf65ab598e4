// The adapter for PyTorch C++ extensions: tensors as views, and PyTorch's device, stream and allocator as an executor.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <weft/executor.hpp>
#include <weft/view.hpp>

// A CPU-only PyTorch lacks this file, and gets the host executor alone.
#if __has_include(<c10/cuda/impl/cuda_cmake_macros.h>)
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#define WEFT_DETAIL_TORCH_HAS_CUDA
#endif

namespace weft {
namespace detail {

inline dtype dtype_of_tensor(const at::Tensor& tensor) {
  constexpr std::pair<at::ScalarType, dtype> types[] = {{at::kDouble, dtype::float64},
                                                        {at::kFloat, dtype::float32},
                                                        {at::kHalf, dtype::float16},
                                                        {at::kBFloat16, dtype::bfloat16},
                                                        {at::kFloat8_e4m3fn, dtype::float8_e4m3},
                                                        {at::kFloat8_e5m2, dtype::float8_e5m2},
                                                        {at::kChar, dtype::int8},
                                                        {at::kShort, dtype::int16},
                                                        {at::kInt, dtype::int32},
                                                        {at::kLong, dtype::int64},
                                                        {at::kByte, dtype::uint8},
                                                        {at::kUInt16, dtype::uint16},
                                                        {at::kUInt32, dtype::uint32},
                                                        {at::kUInt64, dtype::uint64},
                                                        {at::kBool, dtype::boolean}};
  for (const auto& [theirs, ours] : types) {
    if (theirs == tensor.scalar_type()) return ours;
  }
  throw error(error_code::bad_dtype,
              std::string("weft::from_torch: there is no dtype for ") + c10::toString(tensor.scalar_type()));
}

/// CUDA's type for each of PyTorch's narrow floats.
template <class T>
using cuda_element = std::conditional_t<
    std::is_same_v<T, at::Half>, __half,
    std::conditional_t<std::is_same_v<T, at::BFloat16>, __nv_bfloat16,
                       std::conditional_t<std::is_same_v<T, at::Float8_e4m3fn>, __nv_fp8_e4m3,
                                          std::conditional_t<std::is_same_v<T, at::Float8_e5m2>, __nv_fp8_e5m2, T>>>>;

}  // namespace detail

/// A view of a dense CPU or CUDA tensor, which must outlive it. An undefined tensor gives an absent view.
inline any_view from_torch(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  if (tensor.layout() != at::kStrided || tensor.is_nested() || !(tensor.is_cpu() || tensor.is_cuda())) {
    throw error(error_code::invalid_argument,
                "weft::from_torch: " + tensor.toString() + " is not a dense CPU or CUDA tensor");
  }
  if (tensor.is_neg()) {
    throw error(error_code::invalid_argument, "weft::from_torch: the tensor is lazily negated; call resolve_neg()");
  }
  if (tensor._is_zerotensor()) {
    throw error(error_code::invalid_argument, "weft::from_torch: the tensor is a zero with no memory; call clone()");
  }
  if (tensor.numel() > 0 && (!tensor.has_storage() || tensor.storage().data() == nullptr)) {
    throw error(
        error_code::invalid_argument,
        "weft::from_torch: the tensor has no memory of its own, as a subclass or a transform's wrapper has none");
  }
  const dtype type = detail::dtype_of_tensor(tensor);
  return {tensor.data_ptr(), type, tensor.sizes(), tensor.strides()};
}

inline any_view from_torch(const std::optional<at::Tensor>& tensor) {
  return tensor ? from_torch(*tensor) : any_view{};
}

/// The typed view. `T` may be a type that AT_DISPATCH gives: `at::Half` yields a `view<__half>`, and so on.
template <class T>
auto from_torch(const at::Tensor& tensor) {
  using element = detail::cuda_element<std::remove_const_t<T>>;
  return from_torch(tensor).as<std::conditional_t<std::is_const_v<T>, const element, element>>();
}

#ifdef WEFT_DETAIL_TORCH_HAS_CUDA
/// Makes a CUDA tensor's device the current one while it lives.
class torch_guard {
 public:
  explicit torch_guard(const at::Tensor& tensor) : guard_(cuda_device_of(tensor)) {}

  /// PyTorch's current stream on that device, with scratch memory from PyTorch's allocator.
  [[nodiscard]] gpu executor() const {
    // PyTorch's default stream is the legacy one however this file is built, and its allocator knows it as 0.
    cudaStream_t stream = c10::cuda::getCurrentCUDAStream(guard_.current_device().index()).stream();
    const auto allocate = [](std::size_t bytes, cudaStream_t on) {
      return c10::cuda::CUDACachingAllocator::raw_alloc_with_stream(bytes, on == cudaStreamLegacy ? nullptr : on);
    };
    return gpu{detail::gpu_options{.stream = stream == nullptr ? cudaStreamLegacy : stream,
                                   .allocator = {allocate, c10::cuda::CUDACachingAllocator::raw_delete}}};
  }

 private:
  static c10::Device cuda_device_of(const at::Tensor& tensor) {
    if (tensor.defined() && tensor.is_cuda()) return tensor.device();
    throw error(error_code::invalid_argument, "weft::torch_guard: " + tensor.toString() + " is not a CUDA tensor");
  }

  c10::cuda::CUDAGuard guard_;
};
#endif

/// Calls `f(on)` with the executor for a tensor's device: `host`, or the `gpu` of a `torch_guard`.
template <class F>
void with_torch_executor(const at::Tensor& tensor, const F& f) {
#ifdef WEFT_DETAIL_TORCH_HAS_CUDA
  if (tensor.is_cuda()) {
    const torch_guard guard(tensor);
    f(guard.executor());
    return;
  }
#endif
  if (!tensor.is_cpu()) {
    throw error(error_code::invalid_argument,
                "weft::with_torch_executor: there is no executor for " + tensor.toString());
  }
  f(host{});
}

}  // namespace weft
