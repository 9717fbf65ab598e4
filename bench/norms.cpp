// The norm cases. Their inputs are x, weight, bias, then the statistics, and then any other tensors.
#include <weft/batch_norm.hpp>
#include <weft/norms.hpp>
#include <weft/sync_batch_norm.hpp>

#include "../detail/plan/normalize/options.hpp"
#include "ops.hpp"

namespace bench {
namespace {

using weft::activation;

weft::any_view optional(const std::vector<weft::any_view>& list, std::size_t place) {
  return place < list.size() ? list[place] : weft::any_view{};
}

activation activation_at(const call& c, std::int64_t place) { return static_cast<activation>(c.number(place)); }

/// The cases give it room to spare.
weft::any_view mask_at(const call& c, std::size_t place) {
  if (place >= c.inputs.size()) return {};
  return {c.inputs[place].data(), weft::dtype::uint8, {weft::batch_norm_mask_bytes(c.inputs[0])}, {1}};
}

weft::batch_norm_train_args train_args(const call& c, activation last = activation::none) {
  const auto& in = c.inputs;
  return {.input = in.at(0),
          .output = c.outputs.at(0),
          .weight = in.at(1),
          .bias = in.at(2),
          .running_mean = in.at(3),
          .running_var = in.at(4),
          .save_mean = in.at(5),
          .save_invstd = in.at(6),
          .residual = optional(in, 7),
          .activation = last,
          .mask = mask_at(c, 8)};
}

template <activation Last>
void train(const call& c) {
  weft::batch_norm_train(c.on, train_args(c, Last));
}

/// Fills in the mask of a backward case, by adding the forward call's output to a norm with no scale and no shift.
void mark_signs(const call& c) {
  const auto& in = c.inputs;
  weft::batch_norm_train(c.on, {.input = in.at(0),
                                .output = c.outputs.at(0),
                                .weight = in.at(10),
                                .residual = in.at(8),
                                .activation = activation::relu,
                                .mask = mask_at(c, 9)});
}

void eval(const call& c, activation last) {
  const auto& in = c.inputs;
  weft::batch_norm_eval(c.on, {.input = in.at(0),
                               .output = c.outputs.at(0),
                               .weight = in.at(1),
                               .bias = in.at(2),
                               .running_mean = in.at(3),
                               .running_var = in.at(4),
                               .activation = last});
}

weft::batch_norm_backward_args backward_args(const call& c, activation last = activation::none) {
  const auto& in = c.inputs;
  return {.grad_output = in.at(7),
          .input = in.at(0),
          .weight = in.at(1),
          .save_mean = in.at(5),
          .save_invstd = in.at(6),
          .grad_input = c.outputs.at(0),
          .grad_weight = c.outputs.at(1),
          .grad_bias = c.outputs.at(2),
          .bias = in.at(2),
          .output = optional(in, 8),
          .grad_residual = optional(c.outputs, 3),
          .activation = last,
          .mask = mask_at(c, 9)};
}

template <activation Last>
void backward(const call& c) {
  weft::batch_norm_backward(c.on, backward_args(c, Last));
}

template <void (*Op)(const call&)>
void in_two_passes(const call& c) {
  const weft::detail::plan_override none([](auto /*options*/) { return nullptr; });
  Op(c);
}

/// The stages of synchronized batch norm on one rank, whose message takes the start of the scratch memory.
struct one_rank {
  explicit one_rank(const call& c)
      : message(static_cast<double*>(c.scratch), {3, c.inputs.at(0).extent(1)}),
        on(c.on.with_scratch(message.data() + message.size(),
                             c.scratch_bytes - static_cast<std::size_t>(message.size()) * sizeof(double))) {}

  weft::view<double> message;
  weft::gpu on;
};

void staged_train(const call& c) {
  const auto [message, on] = one_rank(c);
  const weft::batch_norm_train_args args = train_args(c);
  weft::batch_norm_local_statistics(on, args, message);
  weft::batch_norm_merge_statistics(on, args, message.unsqueeze(0));
  weft::batch_norm_apply(on, args);
}

void staged_backward(const call& c) {
  const auto [message, on] = one_rank(c);
  const weft::batch_norm_backward_args args = backward_args(c);
  weft::batch_norm_local_gradient_sums(on, args, message);
  weft::batch_norm_apply_gradient(on, args, message);
}

void layer(const call& c) {
  const auto& in = c.inputs;
  weft::layer_norm(c.on, {.input = in.at(0),
                          .output = c.outputs.at(0),
                          .weight = in.at(1),
                          .bias = in.at(2),
                          .save_mean = in.at(3),
                          .save_invstd = in.at(4)});
}

template <bool Adds>
void rms(const call& c) {
  const auto& in = c.inputs;
  weft::rms_norm(c.on, {.input = in.at(0),
                        .output = c.outputs.at(0),
                        .weight = in.at(1),
                        .save_invstd = in.at(4),
                        .residual = Adds ? in.at(5) : weft::any_view{},
                        .sum = optional(c.outputs, 1)});
}

void rms_backward(const call& c) {
  const auto& in = c.inputs;
  weft::rms_norm_backward(c.on, {.grad_output = in.at(5),
                                 .input = in.at(0),
                                 .weight = in.at(1),
                                 .save_invstd = in.at(4),
                                 .grad_input = c.outputs.at(0),
                                 .grad_weight = c.outputs.at(1)});
}

void layer_backward(const call& c) {
  const auto& in = c.inputs;
  weft::layer_norm_backward(c.on, {.grad_output = in.at(5),
                                   .input = in.at(0),
                                   .weight = in.at(1),
                                   .save_mean = in.at(3),
                                   .save_invstd = in.at(4),
                                   .grad_input = c.outputs.at(0),
                                   .grad_weight = optional(c.outputs, 1),
                                   .grad_bias = optional(c.outputs, 2)});
}

/// These two take the number of groups, and the activation.
void group(const call& c) {
  const auto& in = c.inputs;
  weft::group_norm(c.on, {.input = in.at(0),
                          .output = c.outputs.at(0),
                          .weight = in.at(1),
                          .bias = in.at(2),
                          .save_mean = in.at(3),
                          .save_invstd = in.at(4),
                          .groups = c.number(0),
                          .activation = activation_at(c, 1)});
}

void group_backward(const call& c) {
  const auto& in = c.inputs;
  weft::group_norm_backward(c.on, {.grad_output = in.at(5),
                                   .input = in.at(0),
                                   .weight = in.at(1),
                                   .save_mean = in.at(3),
                                   .save_invstd = in.at(4),
                                   .grad_input = c.outputs.at(0),
                                   .grad_weight = optional(c.outputs, 1),
                                   .grad_bias = optional(c.outputs, 2),
                                   .groups = c.number(0),
                                   .bias = in.at(2),
                                   .activation = activation_at(c, 1)});
}

}  // namespace

op_table norm_ops() {
  return {{"bn_train", train<activation::none>},
          {"bn_eval", [](const call& c) { eval(c, activation::none); }},
          {"activated_train", [](const call& c) { weft::batch_norm_train(c.on, train_args(c, activation_at(c, 0))); }},
          {"activated_eval", [](const call& c) { eval(c, activation_at(c, 0)); }},
          {"activated_backward",
           [](const call& c) { weft::batch_norm_backward(c.on, backward_args(c, activation_at(c, 0))); }},
          {"mark_signs", mark_signs},
          {"bn_backward", backward<activation::none>},
          {"fused_train", train<activation::relu>},
          {"relu_backward", backward<activation::relu>},
          {"fused_backward", backward<activation::relu>},
          {"staged_bn_train", staged_train},
          {"staged_bn_backward", staged_backward},
          {"two_pass_bn_train", in_two_passes<train<activation::none>>},
          {"two_pass_bn_backward", in_two_passes<backward<activation::none>>},
          {"layer_norm", layer},
          {"layer_norm_backward", layer_backward},
          {"rms_norm", rms<false>},
          {"add_rms_norm", rms<true>},
          {"rms_norm_backward", rms_backward},
          {"group_norm", group},
          {"group_norm_backward", group_backward}};
}

}  // namespace bench
