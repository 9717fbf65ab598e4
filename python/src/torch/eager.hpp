// The operators as Python functions for eager calls. `torch.ops` would take microseconds longer, and pybind11 one.
#pragma once

#include <ATen/PythonTorchFunctionTLS.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>

#include <tuple>

#include "operators.hpp"

namespace weft::python {

// Each `read` returns whether the object is of a type that the operators take. It leaves no Python error.

inline bool read(PyObject* object, Tensor& value) {
  if (!THPVariable_CheckExact(object)) return false;
  value = THPVariable_Unpack(object);
  return !is_wrapper(value) && !value.is_nested();
}

template <class T>
  requires std::is_arithmetic_v<T>
bool read(PyObject* object, T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    value = PyFloat_AsDouble(object);
  } else {
    value = static_cast<T>(PyLong_AsLongLong(object));
  }
  if (PyErr_Occurred() == nullptr) return true;
  PyErr_Clear();
  return false;
}

inline bool read(PyObject* object, std::string_view& value) {
  const char* const text = PyUnicode_AsUTF8(object);
  if (text == nullptr) PyErr_Clear();
  value = text == nullptr ? "" : text;
  return text != nullptr;
}

inline bool read(PyObject* object, at::DimVector& value) {
  if (!PyTuple_Check(object) && !PyList_Check(object)) return false;
  for (Py_ssize_t place = 0; place < PySequence_Fast_GET_SIZE(object); ++place) {
    if (!read(PySequence_Fast_GET_ITEM(object, place), value.emplace_back())) return false;
  }
  return true;
}

template <class T>
bool read(PyObject* object, std::optional<T>& value) {
  return object == Py_None || read(object, value.emplace());
}

/// What keeps an argument of type T during the call.
template <class T>
using holder = std::conditional_t<std::is_same_v<T, at::IntArrayRef>, at::DimVector, std::decay_t<T>>;

/// A mode of `__torch_function__` must see a call, and does if it goes through `torch.ops`.
inline bool is_intercepted() { return at::impl::torch_function_mode_enabled() || is_transforming(); }

template <class Call>
std::optional<decltype(run(std::declval<Call>()))> attempt(const Call& call) {
  if (!can_run(call)) return {};
  const pybind11::gil_scoped_release unlocked;
  try {
    return run(call);
  } catch (const error& failure) {
    if (is_refusal(failure)) return {};
    throw;
  }
}

template <class Call, class... Arguments>
std::optional<decltype(run(std::declval<Call>()))> run_if_possible(Call (*describe)(Arguments...),
                                                                   std::span<PyObject* const> given) {
  if (given.size() != sizeof...(Arguments) || is_intercepted()) return {};
  std::tuple<holder<Arguments>...> held;
  auto next = given.begin();
  if (!std::apply([&](auto&... each) { return (read(*next++, each) && ...); }, held)) return {};
  return attempt(under_autocast(std::apply(describe, held)));
}

inline PyObject* wrap(Tensor&& tensor) { return THPVariable_Wrap(std::move(tensor)); }
inline PyObject* wrap(std::tuple<Tensor, Tensor>&& both) {
  return Py_BuildValue("NN", wrap(std::move(std::get<0>(both))), wrap(std::move(std::get<1>(both))));
}

/// It takes the operator's arguments. Where weft cannot run the call it writes nothing and returns None, and the caller
/// turns to `torch.nn.functional`, which every subclass and transform knows.
template <auto Describe>
PyObject* eager_function(PyObject* /*module*/, PyObject* const* given, Py_ssize_t count) {
  HANDLE_TH_ERRORS
  auto output = run_if_possible(Describe, {given, static_cast<std::size_t>(count)});
  return output ? wrap(std::move(*output)) : Py_NewRef(Py_None);
  END_HANDLE_TH_ERRORS
}

}  // namespace weft::python
