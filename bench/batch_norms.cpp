// The batch norm cases. Their inputs are x, weight, bias, the running and the saved statistics, and for backward dy.
#include <weft/batch_norm.hpp>

#include "ops.hpp"

namespace bench {
namespace {

void train(const call& c) {
  const auto& in = c.inputs;
  weft::batch_norm_train(c.on, {.input = in.at(0),
                                .output = c.outputs.at(0),
                                .weight = in.at(1),
                                .bias = in.at(2),
                                .running_mean = in.at(3),
                                .running_var = in.at(4),
                                .save_mean = in.at(5),
                                .save_invstd = in.at(6)});
}

void eval(const call& c) {
  const auto& in = c.inputs;
  weft::batch_norm_eval(c.on, {.input = in.at(0),
                               .output = c.outputs.at(0),
                               .weight = in.at(1),
                               .bias = in.at(2),
                               .running_mean = in.at(3),
                               .running_var = in.at(4)});
}

void backward(const call& c) {
  const auto& in = c.inputs;
  weft::batch_norm_backward(c.on, {.grad_output = in.at(7),
                                   .input = in.at(0),
                                   .weight = in.at(1),
                                   .save_mean = in.at(5),
                                   .save_invstd = in.at(6),
                                   .grad_input = c.outputs.at(0),
                                   .grad_weight = c.outputs.at(1),
                                   .grad_bias = c.outputs.at(2)});
}

}  // namespace

op_table batch_norm_ops() { return {{"bn_train", train}, {"bn_eval", eval}, {"bn_backward", backward}}; }

}  // namespace bench
