// How PyTorch's operators reach the kernels in weft._native. It speaks in plain values, so the operators build without
// CUDA's headers and hold no second copy of the kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <weft/activation.hpp>

namespace weft::python {

/// `frozen_batch` is batch norm in eval.
enum class norm_kind { batch, frozen_batch, layer, rms, group, instance };

/// The values are those of `weft::dtype`.
enum class element { float64, float32, float16, bfloat16 };

struct raw_array {
  bool present = false;
  void* data = nullptr;
  element type = element::float32;
  std::span<const std::int64_t> shape{}, strides{};
};

/// Each group's mean and inverse deviation, both dense. RMS norm has no mean.
struct raw_statistics {
  bool present = false;
  void* mean = nullptr;
  void* invstd = nullptr;
  element type = element::float32;
};

/// The arguments of any norm, in either direction.
struct raw_norm {
  norm_kind kind = norm_kind::batch;
  weft::activation activation = activation::none;
  std::int64_t size = 0;  ///< how many axes are normalized, or how many groups a sample has
  double momentum = 0, eps = 0, weight_offset = 0, negative_slope = 0;
  raw_array input{}, weight{}, bias{}, residual{}, running_mean{}, running_var{}, device_momentum{};
  raw_array output{}, grad_output{}, grad_input{}, grad_weight{}, grad_bias{}, grad_residual{};
  raw_array sum{}, grad_sum{};
  std::span<std::uint8_t> mask{};
  raw_statistics saved{};
  std::int64_t* batches = nullptr;
  raw_array exchanged{};  ///< between the ranks of a synchronized batch norm
};

enum class step {
  forward,
  backward,
  save_running,  ///< fills the saved statistics from the running ones
  count_batch,
  local_statistics,
  merge_and_apply,
  local_gradient_sums,
  apply_gradient,
};

/// The host, or PyTorch's current stream on the current GPU.
struct place {
  int device = -1;  ///< negative for the host
  void* (*allocate)(std::size_t bytes) = nullptr;
  void (*release)(void* memory) = nullptr;
};

struct kernel_table {
  bool has_element[4];  ///< a build may leave dtypes out
  /// It throws `weft::error`, or what `allocate` throws. It needs no interpreter.
  void (*run)(step what, const place& where, const raw_norm& norm);
};

inline constexpr const char* kernel_table_name = "weft.kernel_table";

}  // namespace weft::python
