#include "kernel_table.hpp"

#include <weft/sync_batch_norm.hpp>

#include "../../detail/adapters/dlpack.hpp"
#include "../../detail/norms/entries.hpp"
#include "../../detail/support/dtypes.hpp"
#include "../../detail/support/message.hpp"
#include "arrays.hpp"
#include "bookkeeping.hpp"
#include "replays.hpp"
#include "torch/kernels.hpp"

namespace weft::python {
namespace {

static_assert(static_cast<dtype>(element::float64) == dtype::float64 &&
              static_cast<dtype>(element::float32) == dtype::float32 &&
              static_cast<dtype>(element::float16) == dtype::float16 &&
              static_cast<dtype>(element::bfloat16) == dtype::bfloat16);

any_view view_of(const raw_array& array) {
  return array.present ? any_view{array.data, static_cast<dtype>(array.type), array.shape, array.strides} : any_view{};
}

dims statistics_shape(const raw_norm& norm) {
  const auto shape = norm.input.shape;
  switch (norm.kind) {
    case norm_kind::layer:
    case norm_kind::rms:
      return shape.first(shape.size() - static_cast<std::size_t>(norm.size));
    case norm_kind::group:
      return {shape[0], norm.size};
    case norm_kind::instance:
      return shape.first(2);
    default:
      return {shape[1]};
  }
}

any_view statistic(const raw_norm& norm, void* data) {
  return norm.saved.present ? any_view{data, static_cast<dtype>(norm.saved.type), statistics_shape(norm)} : any_view{};
}

/// Fills those members that `Args` has.
template <class Args>
Args arguments(const raw_norm& norm) {
  Args args;
#define WEFT_SET(member, value) \
  if constexpr (requires { args.member; }) args.member = value
#define WEFT_SET_VIEW(member) WEFT_SET(member, view_of(norm.member))
  WEFT_SET_VIEW(input);
  WEFT_SET_VIEW(weight);
  WEFT_SET_VIEW(bias);
  WEFT_SET_VIEW(residual);
  WEFT_SET_VIEW(running_mean);
  WEFT_SET_VIEW(running_var);
  WEFT_SET_VIEW(output);
  WEFT_SET_VIEW(grad_output);
  WEFT_SET_VIEW(grad_input);
  WEFT_SET_VIEW(grad_weight);
  WEFT_SET_VIEW(grad_bias);
  WEFT_SET_VIEW(grad_residual);
  WEFT_SET_VIEW(sum);
  WEFT_SET_VIEW(grad_sum);
  WEFT_SET(mask, norm.mask.empty() ? any_view{} : any_view(norm.mask.data(), dtype::uint8, {norm.mask.size()}));
  WEFT_SET(save_mean, statistic(norm, norm.saved.mean));
  WEFT_SET(save_invstd, statistic(norm, norm.saved.invstd));
  WEFT_SET(training, norm.kind == norm_kind::batch);
  WEFT_SET(momentum, norm.momentum);
  WEFT_SET(eps, norm.eps);
  WEFT_SET(weight_offset, norm.weight_offset);
  WEFT_SET(activation, norm.activation);
  WEFT_SET(negative_slope, norm.negative_slope);
  WEFT_SET(normalized_axes, norm.size);
  WEFT_SET(groups, norm.size);
#undef WEFT_SET_VIEW
#undef WEFT_SET
  return args;
}

template <class Forward, class Backward, class On>
void run_pass(const On& on, bool is_forward, const raw_norm& norm) {
  if (!is_forward) {
    detail::perform(on, arguments<Backward>(norm), detail::purpose::run);
  } else if constexpr (std::is_same_v<Forward, batch_norm_train_args>) {
    detail::batch_norm_train_blending(on, arguments<Forward>(norm), view_of(norm.device_momentum));
  } else {
    detail::perform(on, arguments<Forward>(norm), detail::purpose::run);
  }
}

template <class On>
void run_kind(const On& on, bool is_forward, const raw_norm& norm) {
  switch (norm.kind) {
    case norm_kind::batch:
      return run_pass<batch_norm_train_args, batch_norm_backward_args>(on, is_forward, norm);
    case norm_kind::frozen_batch:
      return run_pass<batch_norm_eval_args, batch_norm_backward_args>(on, is_forward, norm);
    case norm_kind::layer:
      return run_pass<layer_norm_args, layer_norm_backward_args>(on, is_forward, norm);
    case norm_kind::rms:
      return run_pass<rms_norm_args, rms_norm_backward_args>(on, is_forward, norm);
    case norm_kind::group:
      return run_pass<group_norm_args, group_norm_backward_args>(on, is_forward, norm);
    case norm_kind::instance:
      return run_pass<instance_norm_args, instance_norm_backward_args>(on, is_forward, norm);
  }
}

template <class On>
void run_step(const On& on, step what, const raw_norm& norm) {
  const auto exchanged = [&] { return view_of(norm.exchanged).as<double>(); };
  switch (what) {
    case step::forward:
    case step::backward:
      return run_kind(on, what == step::forward, norm);
    case step::save_running:
      return save_running(on, arguments<batch_norm_train_args>(norm));
    case step::count_batch:
      return count_batch(on, {norm.batches, {}});
    case step::local_statistics:
      return batch_norm_local_statistics(on, arguments<batch_norm_train_args>(norm), exchanged());
    case step::merge_and_apply: {
      const auto args = arguments<batch_norm_train_args>(norm);
      detail::batch_norm_merge_blending(on, args, exchanged(), view_of(norm.device_momentum));
      return batch_norm_apply(on, args);
    }
    case step::local_gradient_sums:
      return batch_norm_local_gradient_sums(on, arguments<batch_norm_backward_args>(norm), exchanged());
    case step::apply_gradient:
      return batch_norm_apply_gradient(on, arguments<batch_norm_backward_args>(norm), exchanged());
  }
}

/// It names every member, so that it does not compile if one is added.
void outline_into(call_outline& outline, step what, int device, const raw_norm& norm) {
  const auto& [kind, last, size, momentum, eps, weight_offset, negative_slope, input, weight, bias, residual,
               running_mean, running_var, device_momentum, output, grad_output, grad_input, grad_weight, grad_bias,
               grad_residual, sum, grad_sum, mask, saved, batches, exchanged] = norm;
  for (const int value : {device, static_cast<int>(what), static_cast<int>(kind), static_cast<int>(last)})
    outline.add_setting(std::int64_t{value});
  outline.add_setting(size);
  outline.add_setting(saved.present ? static_cast<std::int64_t>(saved.type) : -1);
  for (const double value : {momentum, eps, weight_offset, negative_slope}) outline.add_setting(value);
  for (const raw_array* const array :
       {&input, &weight, &bias, &residual, &running_mean, &running_var, &device_momentum, &output, &grad_output,
        &grad_input, &grad_weight, &grad_bias, &grad_residual, &sum, &grad_sum})
    outline.add_array(*array);
  const std::int64_t bytes = saved.present && outline.is_whole() ? detail::product(statistics_shape(norm)) *
                                                                       detail::size_of(static_cast<dtype>(saved.type))
                                                                 : 0;
  outline.add_bytes(saved.mean, bytes);
  outline.add_bytes(saved.invstd, bytes);
  outline.add_bytes(batches, sizeof(*batches));
}

const exchange_table* pytorch = nullptr;
thread_local void* (*allocate_scratch)(std::size_t) = nullptr;

void run(step what, const place& where, const raw_norm& norm) {
  if (where.device < 0) return run_step(host{}, what, norm);
  void* stream = nullptr;
  if (pytorch->current_stream(detail::dlpack_cuda, where.device, &stream) != 0)
    detail::fail(error_code::cuda_failure, "torch", "PyTorch has no current stream on GPU ", where.device);
  allocate_scratch = where.allocate;
  const auto allocate = [](std::size_t bytes, cudaStream_t /*current*/) { return allocate_scratch(bytes); };
  const detail::gpu_options options{.stream = stream_at(reinterpret_cast<std::uintptr_t>(stream)),
                                    .allocator = {allocate, where.release}};
  // The addresses of these two reach the kernels within their functors.
  if (!norm.mask.empty() || norm.exchanged.present) return run_step(gpu{options}, what, norm);
  call_outline outline;
  outline_into(outline, what, where.device, norm);
  run_or_replay(gpu{options}, outline, {run_step<gpu>, what, norm});
}

bool is_built_for(dtype type) {
  double zero = 0;
  const any_view one_element{&zero, type, {1}};
  try {
    rms_norm(host{}, {.input = one_element, .output = one_element});
  } catch (const error& refusal) {
    if (refusal.code() == error_code::bad_dtype) return false;
    throw;
  }
  return true;
}

}  // namespace

void define_kernel_table(nb::module_& module) {
  module.def("_kernel_table", [](nb::handle tensor_type) {
    pytorch = exchange_table_of(tensor_type);
    if (pytorch == nullptr) throw nb::type_error("weft: this type of tensor has no table of DLPack 1 functions");
    static const kernel_table table{{is_built_for(dtype::float64), is_built_for(dtype::float32),
                                     is_built_for(dtype::float16), is_built_for(dtype::bfloat16)},
                                    run};
    return nb::capsule(&table, kernel_table_name);
  });
}

}  // namespace weft::python
