// A per-channel vector whose dtype is a run-time value, so that it does not multiply the kernels.
#pragma once

#include <cstdint>
#include <type_traits>
#include <weft/engine/convert.hpp>
#include <weft/view.hpp>

namespace weft::detail {

/// Reads and writes as `Real`. Memory holds `Real`, or for float also fp16 or bf16. It may be absent.
template <class Real>
class channel_vector {
 public:
  channel_vector() = default;
  channel_vector(const any_const_view& from)
      : data_(const_cast<void*>(from.data())), stride_(from ? from.stride(0) : 0), dtype_(from.dtype()) {}
  channel_vector(const any_view& from) : channel_vector(any_const_view{from}) {}

  [[nodiscard]] WEFT_HOST_DEVICE bool present() const { return data_ != nullptr; }

  [[nodiscard]] WEFT_HOST_DEVICE Real get(std::int64_t channel, Real if_absent = 0) const {
    if (!present()) return if_absent;
    if constexpr (std::is_same_v<Real, float>) {
      if (dtype_ == dtype::float16) return widen(at<__half>(channel));
      if (dtype_ == dtype::bfloat16) return widen(at<__nv_bfloat16>(channel));
    }
    return at<Real>(channel);
  }

  WEFT_HOST_DEVICE void set(std::int64_t channel, Real value) const {
    if (!present()) return;
    if constexpr (std::is_same_v<Real, float>) {
      if (dtype_ == dtype::float16) return put<__half>(channel, value);
      if (dtype_ == dtype::bfloat16) return put<__nv_bfloat16>(channel, value);
    }
    put<Real>(channel, value);
  }

 private:
  template <class T>
  [[nodiscard]] WEFT_HOST_DEVICE T& at(std::int64_t channel) const {
    return static_cast<T*>(data_)[channel * stride_];
  }
  template <class T>
  WEFT_HOST_DEVICE void put(std::int64_t channel, Real value) const {
    at<T>(channel) = convert<T>(value);
  }

  void* data_ = nullptr;
  std::int64_t stride_ = 0;
  dtype dtype_ = dtype::float32;
};

}  // namespace weft::detail
