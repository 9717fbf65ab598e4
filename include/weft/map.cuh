// Elementwise ops: out[i] = f(in[i]...), for any shapes, layouts and element types.
#pragma once

#include <cstddef>
#include <string>
#include <weft/engine/map/accept.hpp>
#include <weft/engine/map/call.cuh>
#include <weft/engine/map/copy.cuh>
#include <weft/executor.hpp>
#include <weft/functors.hpp>
#include <weft/operands.hpp>
#include <weft/view.hpp>

#pragma GCC visibility push(hidden)

namespace weft {

/// Stores `f(inputs...)` in each element of `out`, which is a view, `rounded(...)`, or `outs(...)` with one shape.
///
/// An input is a view, which broadcasts to that shape by NumPy's rules, `along(...)`, `index(...)`,
/// `flat_index()` or a scalar.
/// fp16, bf16 and fp8 reach `f` as float, and the result is rounded once, on store. `f` must be pure.
/// An output may be exactly one of the inputs; any other overlap is an error. With `weft/reduce.cuh` an output may also
/// be `reduce_into(...)`, and only then does a map need scratch memory.
/// If a check fails, it throws `weft::error` and writes nothing.
template <detail::executor On, class Out, class F, class... Inputs>
void map(const On& on, const Out& out, const F& f, const Inputs&... inputs) {
  if constexpr (detail::accept_map<On, Out, F, Inputs...>()) {
    call_map(on, detail::request{"map"}, detail::as_outputs(out), f, inputs...);
  }
}

/// Copies `input`, which may be any input of `map`, into `out`, converting its type and layout.
/// Between views of one type it keeps every bit.
template <detail::executor On, class Out, class Input>
void copy(const On& on, const Out& out, const Input& input) {
  if constexpr (detail::accept_map<On, Out, detail::unchanged, Input>()) {
    detail::call_copy(on, {"copy"}, out, input);
  }
}

/// As `reduce_scratch_bytes`, for the arguments of `map`.
template <detail::executor On, class Out, class F, class... Inputs>
std::size_t map_scratch_bytes(const On& on, const Out& out, const F& f, const Inputs&... inputs) {
  if constexpr (detail::accept_map<On, Out, F, Inputs...>()) {
    return detail::scratch_to_provide(
        call_map(on, detail::request{"map", detail::purpose::measure}, detail::as_outputs(out), f, inputs...));
  } else {
    return 0;
  }
}

/// Makes the checks of `map`, and returns its plan as text for people to read. It runs nothing.
template <detail::executor On, class Out, class F, class... Inputs>
std::string explain_map(const On& on, const Out& out, const F& f, const Inputs&... inputs) {
  std::string text;
  if constexpr (detail::accept_map<On, Out, F, Inputs...>()) {
    call_map(on, detail::request{"map", detail::purpose::check, &text}, detail::as_outputs(out), f, inputs...);
  }
  return text;
}

}  // namespace weft

#pragma GCC visibility pop
