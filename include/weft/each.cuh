// Lists of views, so that one call of `map` or `reduce` takes all the tensors of a model.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>
#include <weft/engine/map/lists.cuh>
#include <weft/engine/reduce/lists.cuh>
#include <weft/engine/values/view_lists.hpp>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#pragma GCC visibility push(hidden)

namespace weft {

/// A list: an output or input of `map`, or an input of `reduce`, that stands for each view of a range in turn.
///
///     weft::map(on, weft::each(p), step{}, weft::each(p), weft::each(g), rate);
///     weft::reduce(on, total, weft::mapped(square{}, weft::sum{}), weft::all_axes, weft::each(g));
///
/// The views are its *members*. They have one element type, and any shapes, strides and alignment, and may be empty.
/// The lists of a call have one length, and their k-th members one shape. Other inputs are values or views of rank 0.
/// The result refers to a contiguous range that is an lvalue, such as a named `std::vector`, and copies any other.
template <class Range>
auto each(Range&& views) {
  if constexpr (!detail::view_range<Range>) {
    static_assert(detail::view_range<Range>, "weft::each takes a range of view<T>; convert an any_view with as<T>()");
    return detail::view_list<float>{};
  } else if constexpr (std::is_lvalue_reference_v<Range> && detail::view_array<Range>) {
    return detail::borrowed_list(std::data(views), std::size(views));
  } else {
    std::vector<std::remove_cvref_t<decltype(*std::begin(views))>> copies;
    // NOLINTNEXTLINE(performance-inefficient-vector-operation): a range need not know its size
    for (const auto& one : views) copies.push_back(one);
    return detail::owned_list(std::move(copies));
  }
}

template <class T>
detail::view_list<T> each(std::initializer_list<view<T>> views) {
  return detail::owned_list<T>(views);
}

/// As for views.
template <class T>
detail::output_lists<detail::rounding<T>> rounded(const detail::view_list<T>& output) {
  static_assert(std::is_integral_v<T> && !std::is_same_v<T, bool>, "weft::rounded takes a list of integers");
  return {{output.members}};
}

/// As for views. If one output is a list, all must be.
template <class... Outs>
  requires detail::has_list<Outs...>
auto outs(const Outs&... lists) {
  static_assert(sizeof...(Outs) <= 8, "weft::outs takes one to eight lists");
  if constexpr ((detail::is_list<Outs> && ...)) {
    return detail::joined_lists(detail::as_output_lists(lists)...);
  } else {
    return detail::partly_lists{};
  }
}

/// Runs a map on the k-th members of the lists together, for every k. Every output is a list.
///
/// A member of an output may be exactly the same member of an input. Any other overlap with it is an error.
/// If a check fails for any member, it throws `weft::error` and writes nothing.
template <detail::executor On, class Out, class F, class... Inputs>
  requires detail::has_list<Out, Inputs...>
void map(const On& on, const Out& out, const F& f, const Inputs&... inputs) {
  if constexpr (detail::accept_list_map<On, Out, F, Inputs...>()) {
    detail::call_list_map(on, {"map"}, detail::as_output_lists(out), f, inputs...);
  }
}

/// Reduces all the elements of all the members to one result. `reduced` is `all_axes`, and `out` has one element.
///
/// The reducer is any that `reduce` takes, except `argmin` and `argmax`.
/// If a check fails for any member, it throws `weft::error` and writes nothing.
template <detail::executor On, class Out, class Reducer, class... Inputs>
  requires detail::has_list<Out, Inputs...>
void reduce(const On& on, const Out& out, const Reducer& reducer, const axes& reduced, const Inputs&... inputs) {
  if constexpr (detail::accept_list_reduce<Out, Reducer, Inputs...>()) {
    detail::call_list_reduce(on, {"reduce"}, detail::as_outputs(out), reducer, reduced, inputs...);
  }
}

// These four are as for views. A map on lists needs no scratch memory.

template <detail::executor On, class Out, class F, class... Inputs>
  requires detail::has_list<Out, Inputs...>
std::size_t map_scratch_bytes(const On& on, const Out& out, const F& f, const Inputs&... inputs) {
  if constexpr (detail::accept_list_map<On, Out, F, Inputs...>()) {
    detail::call_list_map(on, {"map", detail::purpose::measure}, detail::as_output_lists(out), f, inputs...);
  }
  return 0;
}

template <detail::executor On, class Out, class Reducer, class... Inputs>
  requires detail::has_list<Out, Inputs...>
std::size_t reduce_scratch_bytes(const On& on, const Out& out, const Reducer& reducer, const axes& reduced,
                                 const Inputs&... inputs) {
  if constexpr (detail::accept_list_reduce<Out, Reducer, Inputs...>()) {
    return detail::scratch_to_provide(detail::call_list_reduce(on, {"reduce", detail::purpose::measure},
                                                               detail::as_outputs(out), reducer, reduced, inputs...));
  } else {
    return 0;
  }
}

template <detail::executor On, class Out, class F, class... Inputs>
  requires detail::has_list<Out, Inputs...>
std::string explain_map(const On& on, const Out& out, const F& f, const Inputs&... inputs) {
  std::string text;
  if constexpr (detail::accept_list_map<On, Out, F, Inputs...>()) {
    detail::call_list_map(on, {"map", detail::purpose::check, &text}, detail::as_output_lists(out), f, inputs...);
  }
  return text;
}

template <detail::executor On, class Out, class Reducer, class... Inputs>
  requires detail::has_list<Out, Inputs...>
std::string explain_reduce(const On& on, const Out& out, const Reducer& reducer, const axes& reduced,
                           const Inputs&... inputs) {
  std::string text;
  if constexpr (detail::accept_list_reduce<Out, Reducer, Inputs...>()) {
    detail::call_list_reduce(on, {"reduce", detail::purpose::check, &text}, detail::as_outputs(out), reducer, reduced,
                             inputs...);
  }
  return text;
}

}  // namespace weft

#pragma GCC visibility pop
