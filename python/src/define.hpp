// Makes a Python function of an op, from the members of its arguments' struct.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "../../detail/support/message.hpp"
#include "call.hpp"
#include "torch/activation_names.hpp"

namespace weft::python {

template <class Owner, class T>
struct member {
  const char* name;
  T Owner::* place;
};

/// The type in which Python gives a member of type T.
template <class T>
using given = std::conditional_t<std::is_base_of_v<detail::view_base, T>, nb::handle,
                                 std::conditional_t<std::is_same_v<T, activation>, std::optional<std::string_view>, T>>;

inline activation activation_named(const char* op, std::optional<std::string_view> name) {
  if (!name) return activation::none;
  if (const std::optional<activation> found = find_activation(*name)) return *found;
  detail::fail(error_code::invalid_argument, op, "activation is '", std::string(*name), "', not None, ",
               activation_names);
}

template <class T>
T converted([[maybe_unused]] const char* op, [[maybe_unused]] call& within, [[maybe_unused]] const char* name,
            const given<T>& value) {
  if constexpr (std::is_base_of_v<detail::view_base, T>) {
    return within.view_of(name, value, std::is_same_v<T, any_view>);
  } else if constexpr (std::is_same_v<T, activation>) {
    return activation_named(op, value);
  } else {
    return value;
  }
}

template <class Args, class Owner, class T>
auto keyword(const member<Owner, T>& of) {
  if constexpr (std::is_arithmetic_v<T>) {
    return nb::arg(of.name) = Args{}.*of.place;
  } else {
    return nb::arg(of.name) = nb::none();
  }
}

/// Defines `name(required..., *, optional..., stream=None)`, which calls `run(executor, args)`. The
/// defaults are the struct's.
template <class Args, class... RequiredOwners, class... Required, class... OptionalOwners, class... Optional, class Run>
void define(nb::module_& module, const char* name, const char* summary,
            const std::tuple<member<RequiredOwners, Required>...>& required,
            const std::tuple<member<OptionalOwners, Optional>...>& optional, const Run& run) {
  const auto with_members = [&](const member<RequiredOwners, Required>&... first,
                                const member<OptionalOwners, Optional>&... second) {
    const auto function = [=](given<Required>... positional, const given<Optional>&... keywords, nb::handle stream) {
      call within(name, stream);
      Args args{};
      ((args.*first.place = converted<Required>(name, within, first.name, positional)), ...);
      ((args.*second.place = converted<Optional>(name, within, second.name, keywords)), ...);
      within.run([&](const auto& on) { run(on, args); });
    };
    module.def(name, function, nb::arg(first.name).none()..., nb::kw_only(), keyword<Args>(second)...,
               nb::arg("stream") = nb::none(), summary);
  };
  std::apply(with_members, std::tuple_cat(required, optional));
}

}  // namespace weft::python
