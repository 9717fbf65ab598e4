// The steps of weft/torch/_foreign.py that each call of another library's norm takes. Within a model the host's caches
// are cold, and in Python they would take as long as the operator.
#pragma once

#include <ATen/autocast_mode.h>

#include <algorithm>
#include <numeric>

#include "eager.hpp"

namespace weft::python {

/// The places in a `_Probed`.
enum class probed : Py_ssize_t { settings, absent, axis, size, is_layer, weight, bias, eps, offset, count };

/// The axes after the first, of which the first `count` go to the end. `movedim` takes longer.
inline Tensor rotated(const Tensor& x, std::int64_t count) {
  at::DimVector order(static_cast<std::size_t>(x.dim()));
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 1 + count, order.end());
  return x.permute(order);
}

/// The arguments `(x, on_host, vars(module), probed)`.
class foreign_call {
 public:
  explicit foreign_call(PyObject* const* given)
      : x_(given[0]), is_on_host_(given[1] == Py_True), own_(given[2]), probed_(given[3]) {
    TORCH_CHECK_TYPE(PyDict_Check(own_) && PyTuple_Check(probed_) &&
                         PyTuple_GET_SIZE(probed_) == static_cast<Py_ssize_t>(probed::count),
                     "weft: a foreign norm is given by its attributes and a _Probed");
  }

  /// Bytes that are the same for two calls if these are: the kind of device, autocast's dtype, the dtype and rank of x,
  /// its extents on the norm's axes, and the module's mode, number of children and dtypes. None if a setting has
  /// changed, if a tensor is not for weft's operators, or under `torch.jit.trace`.
  [[nodiscard]] pybind11::object signature() const {
    if (!THPVariable_CheckExact(x_) || c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Tracer))
      return pybind11::none();
    const Tensor& x = THPVariable_Unpack(x_);
    const bool is_on_weft_device = x.is_cuda() || (is_on_host_ && x.is_cpu());
    if (!is_on_weft_device || x.is_nested() || is_wrapper(x) || !has_its_settings()) return pybind11::none();

    const auto number = [](at::ScalarType type) { return static_cast<std::int64_t>(type); };
    const at::DeviceType device = x.device().type();
    const bool casts = at::autocast::is_autocast_enabled(device);
    PyObject *const training = PyDict_GetItem(own_, names().training), *const children = table(names().modules);
    if (training == nullptr || !PyBool_Check(training) || children == nullptr) return pybind11::none();
    c10::SmallVector<std::int64_t, 16> words{
        x.is_cuda() ? 1 : 0,         casts ? number(at::autocast::get_autocast_dtype(device)) : -1,
        number(x.scalar_type()),     x.dim(),
        training == Py_True ? 1 : 0, PyDict_GET_SIZE(children)};
    const std::int64_t axes = PyTuple_GET_SIZE(fact(probed::size)), first = is_by_channels() ? 1 : x.dim() - axes;
    if (first < 0 || first + axes > x.dim()) return pybind11::none();
    for (std::int64_t place = first; place < first + axes; ++place) words.push_back(x.size(place));
    for (PyObject* const tensors : {table(names().parameters), table(names().buffers)}) {
      if (tensors == nullptr) return pybind11::none();
      PyObject* one = nullptr;
      for (Py_ssize_t place = 0; PyDict_Next(tensors, &place, nullptr, &one) != 0;) {
        if (one != Py_None && !THPVariable_CheckExact(one)) return pybind11::none();
        words.push_back(one == Py_None ? -1 : number(THPVariable_Unpack(one).scalar_type()));
      }
    }
    return pybind11::bytes(reinterpret_cast<const char*>(words.data()), words.size_in_bytes());
  }

  /// The layer or RMS norm of a call that has a signature, if the operator takes it.
  [[nodiscard]] std::optional<Tensor> by_rows() const {
    at::DimVector size;
    maybe weight, bias;
    double eps = 0, offset = 0;
    PyObject* given_eps = fact(probed::eps);
    if (PyUnicode_Check(given_eps)) given_eps = PyDict_GetItem(own_, given_eps);
    if (is_intercepted() || given_eps == nullptr || !read(given_eps, eps) || !read(fact(probed::offset), offset) ||
        !read(fact(probed::size), size) || !read_parameter(probed::weight, weight) ||
        !read_parameter(probed::bias, bias))
      return {};
    const Tensor& x = THPVariable_Unpack(x_);
    norm call = layer_norm(is_by_channels() ? rotated(x, 1) : x, size, weight, bias, eps, offset);
    if (fact(probed::is_layer) != Py_True) call.kind = norm_kind::rms;
    std::optional<Tensor> y = attempt(under_autocast(std::move(call)));
    if (y && is_by_channels()) y = rotated(*y, x.dim() - 2);
    return y;
  }

 private:
  struct attribute_names {
    PyObject *training = PyUnicode_InternFromString("training"), *modules = PyUnicode_InternFromString("_modules"),
             *parameters = PyUnicode_InternFromString("_parameters"), *buffers = PyUnicode_InternFromString("_buffers");
  };

  static const attribute_names& names() {
    static const attribute_names made;
    return made;
  }

  [[nodiscard]] PyObject* fact(probed which) const { return PyTuple_GET_ITEM(probed_, static_cast<Py_ssize_t>(which)); }
  [[nodiscard]] bool is_by_channels() const { return PyLong_AsLong(fact(probed::axis)) == 1; }

  /// Null unless the module has a dict of this name.
  [[nodiscard]] PyObject* table(PyObject* name) const {
    PyObject* const found = PyDict_GetItem(own_, name);
    return found != nullptr && PyDict_Check(found) ? found : nullptr;
  }

  /// A setting that can no longer be compared has changed too.
  [[nodiscard]] bool has_its_settings() const {
    PyObject *name = nullptr, *before = nullptr;
    for (Py_ssize_t place = 0; PyDict_Next(fact(probed::settings), &place, &name, &before) != 0;) {
      const auto now = pybind11::reinterpret_borrow<pybind11::object>(PyDict_GetItem(own_, name));
      if (PyObject_RichCompareBool(now ? now.ptr() : fact(probed::absent), before, Py_EQ) == 1) continue;
      PyErr_Clear();
      return false;
    }
    return true;
  }

  bool read_parameter(probed which, maybe& value) const {
    if (fact(which) == Py_None) return true;
    PyObject* const found = PyDict_GetItem(table(names().parameters), fact(which));
    return found != nullptr && read(found, value);
  }

  PyObject* x_;
  bool is_on_host_;
  PyObject *own_, *probed_;
};

inline PyObject* foreign_signature(PyObject* /*module*/, PyObject* const* given, Py_ssize_t count) {
  HANDLE_TH_ERRORS
  TORCH_CHECK_TYPE(count == 4, "weft: foreign_signature takes 4 arguments");
  return foreign_call(given).signature().release().ptr();
  END_HANDLE_TH_ERRORS
}

/// Its fifth argument is a set of signatures. It gives None for a call with another, or one that the operator refuses.
inline PyObject* foreign_norm(PyObject* /*module*/, PyObject* const* given, Py_ssize_t count) {
  HANDLE_TH_ERRORS
  TORCH_CHECK_TYPE(count == 5 && PySet_Check(given[4]), "weft: foreign_norm takes 5 arguments, the last a set");
  const foreign_call call(given);
  std::optional<Tensor> y = PySet_Contains(given[4], call.signature().ptr()) == 1 ? call.by_rows() : std::nullopt;
  return y ? wrap(std::move(*y)) : Py_NewRef(Py_None);
  END_HANDLE_TH_ERRORS
}

}  // namespace weft::python
