// Every norm under one name, for the code that treats all ops alike.
#pragma once

#include <cstddef>
#include <weft/batch_norm.hpp>
#include <weft/engine/core/operand.hpp>
#include <weft/norms.hpp>

#define WEFT_DETAIL_DECLARE_NORM(name)                                      \
  std::size_t perform(const gpu& on, const name##_args& args, purpose aim); \
  std::size_t perform(const host& on, const name##_args& args, purpose aim)

namespace weft::detail {

WEFT_DETAIL_DECLARE_NORM(batch_norm_train);
WEFT_DETAIL_DECLARE_NORM(batch_norm_eval);
WEFT_DETAIL_DECLARE_NORM(batch_norm_backward);
WEFT_DETAIL_DECLARE_NORM(layer_norm);
WEFT_DETAIL_DECLARE_NORM(layer_norm_backward);
WEFT_DETAIL_DECLARE_NORM(rms_norm);
WEFT_DETAIL_DECLARE_NORM(rms_norm_backward);
WEFT_DETAIL_DECLARE_NORM(group_norm);
WEFT_DETAIL_DECLARE_NORM(group_norm_backward);
WEFT_DETAIL_DECLARE_NORM(instance_norm);
WEFT_DETAIL_DECLARE_NORM(instance_norm_backward);

// `batch_norm_train` and `batch_norm_merge_statistics`, for a momentum that the host should not wait for. If `momentum`
// is present it has rank 0 and a weight's dtype, and takes the place of the one in `args`.

void batch_norm_train_blending(const gpu& on, const batch_norm_train_args& args, const any_const_view& momentum);
void batch_norm_train_blending(const host& on, const batch_norm_train_args& args, const any_const_view& momentum);
void batch_norm_merge_blending(const gpu& on, const batch_norm_train_args& args, const view<const double>& gathered,
                               const any_const_view& momentum);
void batch_norm_merge_blending(const host& on, const batch_norm_train_args& args, const view<const double>& gathered,
                               const any_const_view& momentum);

}  // namespace weft::detail

/// Defines those and the norm's public calls, given `call(on, op, args, purpose)`.
#define WEFT_DETAIL_DEFINE_NORM(name, call)                                               \
  std::size_t detail::perform(const gpu& on, const name##_args& args, purpose aim) {      \
    return call(on, #name, args, aim);                                                    \
  }                                                                                       \
  std::size_t detail::perform(const host& on, const name##_args& args, purpose aim) {     \
    return call(on, #name, args, aim);                                                    \
  }                                                                                       \
  void name(const gpu& on, const name##_args& args) { perform(on, args, purpose::run); }  \
  void name(const host& on, const name##_args& args) { perform(on, args, purpose::run); } \
  std::size_t name##_scratch_bytes(const gpu& on, const name##_args& args) {              \
    return perform(on, args, purpose::measure);                                           \
  }                                                                                       \
  std::size_t name##_scratch_bytes(const host& /*on*/, const name##_args& /*args*/) { return 0; }
