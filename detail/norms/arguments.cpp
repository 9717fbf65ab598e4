#include "arguments.hpp"

#include <cmath>

#include "../checks/shapes.hpp"
#include "../support/dtypes.hpp"
#include "../support/message.hpp"
#include "dtypes.hpp"

namespace weft::detail {

argument_list::argument_list(const char* op, const any_const_view& input, std::int64_t least_rank,
                             std::int64_t most_rank, double eps)
    : op_(op), input_(input) {
  const argument first{"input", input};
  (void)is_given(first, need::required);
  const dtype type = input.dtype();
  if (type != dtype::float16 && type != dtype::bfloat16 && type != dtype::float32 && type != dtype::float64) {
    fail(error_code::bad_dtype, op, "input has dtype ", type, ", not float16, bfloat16, float32 or float64");
  }
  if (!has_norms(type)) {
    fail(error_code::bad_dtype, op, "input has dtype ", type, ", which this build's WEFT_NORM_DTYPES leaves out");
  }
  if (input.rank() < least_rank || input.rank() > most_rank) {
    fail(error_code::bad_shape, op, "input has shape ", input.shape(), ", but needs ", least_rank, " to ", most_rank,
         " axes");
  }
  check_work(op, input.shape());
  if (!std::isfinite(eps) || eps < 0) {
    fail(error_code::invalid_argument, op, "eps is ", eps, ", but must be finite and not negative");
  }
  add(first, operand_role::per_element);
}

void argument_list::tensor(const argument& one, need wanted) {
  if (!is_given(one, wanted)) return;
  if (one.view.dtype() != input_.dtype()) {
    fail(error_code::bad_dtype, op_, one.name, " has dtype ", one.view.dtype(), ", but input has ", input_.dtype());
  }
  if (one.view.shape() != input_.shape()) {
    fail(error_code::bad_shape, op_, one.name, " has shape ", one.view.shape(), ", but input has ", input_.shape());
  }
  add(one, operand_role::per_element);
}

void argument_list::parameter(const argument& one, const dims& shape, operand_role role, need wanted) {
  if (!is_given(one, wanted)) return;
  const dtype full = input_.dtype() == dtype::float64 ? dtype::float64 : dtype::float32;
  if (one.view.dtype() != full && one.view.dtype() != input_.dtype()) {
    fail(error_code::bad_dtype, op_, one.name, " has dtype ", one.view.dtype(), ", but ", input_.dtype(),
         " input needs ", full, full == input_.dtype() ? "" : text(" or ", input_.dtype()));
  }
  if (one.view.shape() != shape) {
    fail(error_code::bad_shape, op_, one.name, " has shape ", one.view.shape(), ", not ", shape, " for input's shape ",
         input_.shape());
  }
  add(one, role);
}

void argument_list::pair(const argument& first, const argument& second, const dims& shape, operand_role role,
                         need wanted) {
  const bool has_first = is_given(first, wanted);
  if (has_first != second.view.has_value()) {
    fail(error_code::missing_argument, op_, has_first ? second.name : first.name, " is absent, but must come with ",
         has_first ? first.name : second.name);
  }
  parameter(first, shape, role);
  parameter(second, shape, role);
}

void argument_list::check_activation(activation given, double negative_slope) const {
  if (given < activation::none || given > activation::hardswish)
    fail(error_code::invalid_argument, op_, "activation is ", static_cast<int>(given), ", which names none");
  if (given == activation::leaky_relu && !std::isfinite(negative_slope))
    fail(error_code::invalid_argument, op_, "negative_slope is ", negative_slope, ", but must be finite");
}

std::int64_t argument_list::channel_axis(std::int64_t given) const {
  if (given < -input_.rank() || given >= input_.rank()) {
    fail(error_code::invalid_argument, op_, "channel_axis ", given, " is not an axis of shape ", input_.shape());
  }
  return resolve_axis(op_, given, input_.rank());
}

bool argument_list::is_given(const argument& one, need wanted) const {
  if (!one.view && wanted == need::required)
    fail(error_code::missing_argument, op_, one.name, " is absent, but is required");
  return one.view.has_value();
}

void argument_list::add(const argument& one, operand_role role) {
  const std::int64_t size = size_of(one.view.dtype());
  operands_.push_back({.kind = operand_kind::tensor,
                       .data = one.view.data(),
                       .element_size = size,
                       .alignment = size,
                       .own = layout_of(one.view),
                       .name = one.name,
                       .written = one.written,
                       .role = role});
}

}  // namespace weft::detail
