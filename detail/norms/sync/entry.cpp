// The public stages of synchronized batch norm, their checks, and the whole step over a transport.
#include <algorithm>
#include <weft/engine/values/transport.hpp>
#include <weft/sync_batch_norm.hpp>

#include "../../support/message.hpp"
#include "../batch/arguments.hpp"
#include "../entries.hpp"
#include "../scratch_array.hpp"
#include "stages.hpp"

namespace weft {
namespace {

using namespace detail;

/// One rank's checked arguments, and the stages on them.
template <class Args>
class stages {
 public:
  stages(const char* op, const Args& args, const any_const_view& momentum = {})
      : args_(args), momentum_(momentum), checked_(op, args, batch_part::one_rank) {
    checked_.add_momentum(momentum);
    require_full_precision("save_mean", args.save_mean);
    require_full_precision("save_invstd", args.save_invstd);
  }

  [[nodiscard]] const char* op() const { return checked_.op(); }
  [[nodiscard]] dims message_shape() const { return {message_rows, geometry().channels}; }
  [[nodiscard]] dims gathered_shape(std::int64_t ranks) const {
    if (ranks < 1) fail(error_code::bad_shape, op(), "there are ", ranks, " ranks, but must be one at least");
    return {ranks, message_rows, geometry().channels};
  }

  template <class On>
  void check(const On& on) const {
    check_memory(on, op(), checked_.operands());
  }

  /// The same with what is exchanged.
  template <class On, class T>
  void check(const On& on, const char* name, const view<T>& message, const dims& shape) const {
    if (message.shape() != shape) {
      fail(error_code::bad_shape, op(), name, " has shape ", message.shape(), ", not ", shape, " for input's shape ",
           args_.input.shape());
    }
    const dims dense = row_major_layout(shape).strides;
    for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
      if (message.size() == 0 || shape[axis] == 1 || message.stride(axis) == dense[axis]) continue;
      fail(error_code::bad_shape, op(), name, " has strides ", message.strides(), ", but must be row-major");
    }
    short_list<operand, 16> all;
    for (const operand& one : checked_.operands()) all.push_back(one);
    all.push_back({.kind = operand_kind::tensor,
                   .data = message.data(),
                   .element_size = sizeof(double),
                   .alignment = alignof(double),
                   .own = layout_of(message),
                   .name = name,
                   .written = !std::is_const_v<T>,
                   .role = operand_role::scratch});
    check_memory(on, op(), all);
  }

  // NOLINTBEGIN(modernize-use-nodiscard): the scratch bytes matter only if the purpose is to measure
  template <class On>
  std::size_t summarize(const On& on, purpose aim, const view<double>& local) const {
    return summarize_part(on, {op(), aim}, args_, geometry(), local);
  }

  template <class On>
  std::size_t merge(const On& on, purpose aim, const view<const double>& gathered) const {
    return merge_ranks(on, {op(), aim}, args_, gathered, momentum_);
  }

  template <class On>
  std::size_t apply(const On& on, purpose aim) const {
    const batch_norm_eval_args by_saved{.input = args_.input,
                                        .output = args_.output,
                                        .weight = args_.weight,
                                        .bias = args_.bias,
                                        .running_mean = args_.save_mean,
                                        .running_var = args_.save_invstd,
                                        .residual = args_.residual,
                                        .activation = args_.activation,
                                        .negative_slope = args_.negative_slope};
    return run_batch_norm(on, after_sums(aim), by_saved, geometry(), spread::inverse_deviation, args_.mask);
  }

  template <class On>
  std::size_t sum_gradients(const On& on, purpose aim, const view<double>& local) const {
    return sum_part(on, {op(), aim}, args_, geometry(), local);
  }

  template <class On>
  std::size_t apply_gradient(const On& on, purpose aim, const view<const double>& totals) const {
    return apply_totals(on, after_sums(aim), args_, geometry(), totals);
  }
  // NOLINTEND(modernize-use-nodiscard)

 private:
  [[nodiscard]] const channel_geometry& geometry() const { return checked_.geometry(); }

  [[nodiscard]] request after_sums(purpose aim) const { return {.op = op(), .aim = aim, .follows_a_sweep = true}; }

  /// They carry the statistics from one stage to the next.
  void require_full_precision(const char* name, const any_const_view& saved) const {
    if (saved.dtype() == dtype::float32 || saved.dtype() == dtype::float64) return;
    fail(error_code::bad_dtype, op(), name, " has dtype ", saved.dtype(), ", but across ranks it needs float32");
  }

  const Args& args_;
  any_const_view momentum_;
  batch_arguments checked_;
};

using forward_stages = stages<batch_norm_train_args>;
using backward_stages = stages<batch_norm_backward_args>;
using message_buffer = scratch_array<gpu, double>;

template <class On>
void local_statistics(const On& on, const batch_norm_train_args& args, const view<double>& local) {
  const forward_stages step("batch_norm_local_statistics", args);
  step.check(on, "local", local, step.message_shape());
  step.summarize(on, purpose::run_checked, local);
}

template <class On>
void merge_statistics(const On& on, const batch_norm_train_args& args, const view<const double>& gathered,
                      const any_const_view& momentum = {}) {
  const forward_stages step("batch_norm_merge_statistics", args, momentum);
  step.check(on, "gathered", gathered, step.gathered_shape(gathered.rank() == 3 ? gathered.extent(0) : 1));
  step.merge(on, purpose::run_checked, gathered);
}

template <class On>
void apply_statistics(const On& on, const batch_norm_train_args& args) {
  const forward_stages step("batch_norm_apply", args);
  step.check(on);
  step.apply(on, purpose::run_checked);
}

template <class On>
void local_gradient_sums(const On& on, const batch_norm_backward_args& args, const view<double>& local) {
  const backward_stages step("batch_norm_local_gradient_sums", args);
  step.check(on, "local", local, step.message_shape());
  step.sum_gradients(on, purpose::run_checked, local);
}

template <class On>
void apply_gradient(const On& on, const batch_norm_backward_args& args, const view<const double>& totals) {
  const backward_stages step("batch_norm_apply_gradient", args);
  step.check(on, "totals", totals, step.message_shape());
  step.apply_gradient(on, purpose::run_checked, totals);
}

std::size_t most_for_a_stage(const gpu& on, const forward_stages& step, std::int64_t ranks) {
  return std::max({step.summarize(on, purpose::measure, {nullptr, step.message_shape()}),
                   step.merge(on, purpose::measure, {nullptr, step.gathered_shape(ranks)}),
                   step.apply(on, purpose::measure)});
}

std::size_t most_for_a_stage(const gpu& on, const backward_stages& step) {
  const view<double> message{nullptr, step.message_shape()};
  return std::max(step.sum_gradients(on, purpose::measure, message),
                  step.apply_gradient(on, purpose::measure, message));
}

rank_place checked_place(const transport& link, const char* op) {
  rank_place place;
  if (const char* const why = link.locate(place)) {
    fail(error_code::invalid_argument, op, "the communicator cannot be used: ", why);
  }
  if (const int current = current_device(op); current != place.device) {
    fail(error_code::invalid_argument, op, "the communicator is on GPU ", place.device, ", but the current one is ",
         current);
  }
  return place;
}

void check_collective(const char* why, const char* op, const char* collective) {
  if (why != nullptr) fail(error_code::cuda_failure, op, "the ", collective, " failed: ", why);
}

constexpr const char* train_op = "sync_batch_norm_train";
constexpr const char* backward_op = "sync_batch_norm_backward";

}  // namespace

void detail::run_across(const gpu& on, const transport& link, const batch_norm_train_args& args) {
  const forward_stages step(train_op, args);
  const rank_place place = checked_place(link, train_op);
  step.check(on);
  const message_buffer all(on, train_op, step.gathered_shape(place.ranks), most_for_a_stage(on, step, place.ranks));
  const view<double> mine = all.array().select(0, place.rank);
  step.summarize(all.inner(), purpose::run_checked, mine);
  check_collective(link.all_gather(mine.data(), all.array().data(), static_cast<std::size_t>(mine.size()), on.stream()),
                   train_op, "all-gather");
  step.merge(all.inner(), purpose::run_checked, all.array());
  step.apply(all.inner(), purpose::run_checked);
}

void detail::run_across(const gpu& on, const transport& link, const batch_norm_backward_args& args) {
  const backward_stages step(backward_op, args);
  (void)checked_place(link, backward_op);
  step.check(on);
  const message_buffer sums(on, backward_op, step.message_shape(), most_for_a_stage(on, step));
  step.sum_gradients(sums.inner(), purpose::run_checked, sums.array());
  check_collective(link.all_sum(sums.array().data(), static_cast<std::size_t>(sums.array().size()), on.stream()),
                   backward_op, "all-reduce");
  step.apply_gradient(sums.inner(), purpose::run_checked, sums.array());
}

std::size_t sync_batch_norm_train_scratch_bytes(const gpu& on, const batch_norm_train_args& args, std::int64_t ranks) {
  const forward_stages step(train_op, args);
  return scratch_to_provide(message_buffer::bytes(step.gathered_shape(ranks), most_for_a_stage(on, step, ranks)));
}

std::size_t sync_batch_norm_backward_scratch_bytes(const gpu& on, const batch_norm_backward_args& args) {
  const backward_stages step(backward_op, args);
  return scratch_to_provide(message_buffer::bytes(step.message_shape(), most_for_a_stage(on, step)));
}

#define WEFT_DETAIL_DEFINE_STAGES(On)                                                                                  \
  void batch_norm_local_statistics(const On& on, const batch_norm_train_args& args, const view<double>& local) {       \
    local_statistics(on, args, local);                                                                                 \
  }                                                                                                                    \
  void batch_norm_merge_statistics(const On& on, const batch_norm_train_args& args,                                    \
                                   const view<const double>& gathered) {                                               \
    merge_statistics(on, args, gathered);                                                                              \
  }                                                                                                                    \
  void detail::batch_norm_merge_blending(const On& on, const batch_norm_train_args& args,                              \
                                         const view<const double>& gathered, const any_const_view& momentum) {         \
    merge_statistics(on, args, gathered, momentum);                                                                    \
  }                                                                                                                    \
  void batch_norm_apply(const On& on, const batch_norm_train_args& args) { apply_statistics(on, args); }               \
  void batch_norm_local_gradient_sums(const On& on, const batch_norm_backward_args& args, const view<double>& local) { \
    local_gradient_sums(on, args, local);                                                                              \
  }                                                                                                                    \
  void batch_norm_apply_gradient(const On& on, const batch_norm_backward_args& args,                                   \
                                 const view<const double>& totals) {                                                   \
    apply_gradient(on, args, totals);                                                                                  \
  }

WEFT_DETAIL_DEFINE_STAGES(gpu)
WEFT_DETAIL_DEFINE_STAGES(host)

}  // namespace weft
