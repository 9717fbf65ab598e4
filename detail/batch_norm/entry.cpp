// Batch norm's public calls: check the arguments, and pick the dtype.
#include <weft/batch_norm.hpp>
#include <weft/engine/runtime.hpp>

#include "typed.hpp"

namespace weft {
namespace {

using detail::purpose;

template <class On, class Args>
std::size_t call(const On& on, const Args& args, purpose goal) {
  const detail::checked_batch_norm checked = detail::check_arguments(args);
  if (goal == purpose::run) detail::check_memory(on, checked.geometry.op, checked.operands);
  return detail::scratch_to_provide(dispatch<__half, __nv_bfloat16, float, double>(args.input.dtype(), [&]<class T>() {
    return detail::typed_batch_norm<T, On>::call(on, args, checked.geometry, goal);
  }));
}

}  // namespace

void batch_norm_train(const gpu& on, const batch_norm_train_args& args) { call(on, args, purpose::run); }
void batch_norm_train(const host& on, const batch_norm_train_args& args) { call(on, args, purpose::run); }
void batch_norm_eval(const gpu& on, const batch_norm_eval_args& args) { call(on, args, purpose::run); }
void batch_norm_eval(const host& on, const batch_norm_eval_args& args) { call(on, args, purpose::run); }
void batch_norm_backward(const gpu& on, const batch_norm_backward_args& args) { call(on, args, purpose::run); }
void batch_norm_backward(const host& on, const batch_norm_backward_args& args) { call(on, args, purpose::run); }

std::size_t batch_norm_train_scratch_bytes(const gpu& on, const batch_norm_train_args& args) {
  return call(on, args, purpose::measure);
}

std::size_t batch_norm_eval_scratch_bytes(const gpu& on, const batch_norm_eval_args& args) {
  return call(on, args, purpose::measure);
}

std::size_t batch_norm_backward_scratch_bytes(const gpu& on, const batch_norm_backward_args& args) {
  return call(on, args, purpose::measure);
}

}  // namespace weft
