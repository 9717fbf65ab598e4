// The checks on the dtypes, and the way from each to its compiled instance.
#include <array>

#include "../support/message.hpp"
#include "typed.hpp"

namespace weft::detail {
namespace {

void require(const char* op, const char* name, const any_const_view& one) {
  if (!one) fail(error_code::missing_argument, op, name, " is absent, but is required");
}

void require_compiled(const char* op, const char* name, const any_const_view& one) {
  require(op, name, one);
  if (any_types::has(one.dtype())) return;
  fail(error_code::bad_dtype, op, name, " has dtype ", one.dtype(),
       ", not float16, bfloat16, float32, float64, int32, int64 or uint8");
}

void require_dtype(const char* op, const char* name, const any_const_view& one, dtype wanted, dtype of_input) {
  require(op, name, one);
  if (one.dtype() == wanted) return;
  fail(error_code::bad_dtype, op, name, " has dtype ", one.dtype(), ", but ", of_input, " input needs ", wanted);
}

}  // namespace

template <executor On>
std::size_t perform(const On& on, const arithmetic_args& args, purpose aim) {
  constexpr std::array names = {"add", "subtract", "multiply", "divide"};
  const char* const op = names.at(static_cast<std::size_t>(args.kind));
  const dtype type = args.a.dtype();
  require_compiled(op, "input 0", args.a);
  require_dtype(op, "input 1", args.b, type, type);
  require_dtype(op, "output", args.output, type, type);
  return run_op(on, {op, aim}, args);
}

template <executor On>
std::size_t perform(const On& on, const relu_args& args, purpose aim) {
  const char* const op = "relu";
  const dtype type = args.input.dtype();
  require_compiled(op, "input", args.input);
  require_dtype(op, "output", args.output, type, type);
  return run_op(on, {op, aim}, args);
}

template <executor On>
std::size_t perform(const On& on, const copy_args& args, purpose aim) {
  const char* const op = "copy";
  require(op, "input", args.input);
  require(op, "output", args.output);
  if (args.input.dtype() != args.output.dtype()) {
    require_compiled(op, "input", args.input);
    require_compiled(op, "output", args.output);
  }
  return run_op(on, {op, aim}, args);
}

template <executor On>
std::size_t perform(const On& on, const total_args& args, purpose aim) {
  const char* const op = args.is_mean ? "mean" : "sum";
  const dtype type = args.input.dtype();
  require_compiled(op, "input", args.input);
  const bool whole = any_types::dispatch(type, []<class T>() { return std::is_integral_v<T>; });
  if (whole && args.is_mean) {
    fail(error_code::bad_dtype, op, "input has dtype ", type, ", not float16, bfloat16, float32 or float64");
  }
  require_dtype(op, "output", args.output, whole ? dtype::int64 : type, type);
  return run_op(on, {op, aim}, args);
}

template std::size_t perform(const gpu&, const arithmetic_args&, purpose);
template std::size_t perform(const host&, const arithmetic_args&, purpose);
template std::size_t perform(const gpu&, const relu_args&, purpose);
template std::size_t perform(const host&, const relu_args&, purpose);
template std::size_t perform(const gpu&, const copy_args&, purpose);
template std::size_t perform(const host&, const copy_args&, purpose);
template std::size_t perform(const gpu&, const total_args&, purpose);
template std::size_t perform(const host&, const total_args&, purpose);

}  // namespace weft::detail
