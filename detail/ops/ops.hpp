// Maps and reductions on views whose dtype is a run-time value, for the bindings to other languages.
//
// They take fp16, bf16, fp32, fp64, int32, int64 and uint8. Shapes, aliasing and rounding are as for `map` and
// `reduce`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/core/operand.hpp>
#include <weft/executor.hpp>
#include <weft/view.hpp>

namespace weft::detail {

enum class arithmetic : std::uint8_t { add, subtract, multiply, divide };

/// All three have one dtype.
struct arithmetic_args {
  arithmetic kind;
  any_const_view a, b;
  any_view output;
};

/// Both have one dtype.
struct relu_args {
  any_const_view input;
  any_view output;
};

/// Between views of one dtype, which may then be any, it keeps every bit.
struct copy_args {
  any_const_view input;
  any_view output;
};

/// The output has the input's dtype, or int64 for a sum of integers. Integers have no mean.
struct total_args {
  bool is_mean;
  any_const_view input;
  dims reduced;
  any_view output;
};

template <executor On>
std::size_t perform(const On& on, const arithmetic_args& args, purpose aim);
template <executor On>
std::size_t perform(const On& on, const relu_args& args, purpose aim);
template <executor On>
std::size_t perform(const On& on, const copy_args& args, purpose aim);
template <executor On>
std::size_t perform(const On& on, const total_args& args, purpose aim);

}  // namespace weft::detail
