// What decides the dtype of a module's result, in one call from Python. Within a model the host's caches are cold, and
// each of a dozen questions to PyTorch's bindings would take a microsecond or two.
#pragma once

#include <ATen/autocast_mode.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>

#include "norm.hpp"

namespace weft::python {

/// `signature(x, on_host, parameters, buffers, axis, count)` gives bytes that are the same for two calls if these are:
/// the kind of device, autocast's dtype, the dtype and rank of x, `count` of its extents from `axis` on, and the dtypes
/// in the two dicts. It gives None if x or one of those is not for weft's operators, or under `torch.jit.trace`.
inline PyObject* signature(PyObject* /*module*/, PyObject* const* given, Py_ssize_t count) {
  HANDLE_TH_ERRORS
  TORCH_CHECK_TYPE(count == 6, "weft: signature takes 6 arguments");
  if (!THPVariable_CheckExact(given[0]) || c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Tracer))
    Py_RETURN_NONE;
  const Tensor& x = THPVariable_Unpack(given[0]);
  const bool is_on_weft_device = x.is_cuda() || (given[1] == Py_True && x.is_cpu());
  if (!is_on_weft_device || x.is_nested() || is_wrapper(x)) Py_RETURN_NONE;

  const auto number = [](at::ScalarType type) { return static_cast<std::int64_t>(type); };
  const at::DeviceType device = x.device().type();
  const bool casts = at::autocast::is_autocast_enabled(device);
  c10::SmallVector<std::int64_t, 16> words{x.is_cuda() ? 1 : 0,
                                           casts ? number(at::autocast::get_autocast_dtype(device)) : -1,
                                           number(x.scalar_type()), x.dim()};
  const std::int64_t axis = PyLong_AsLongLong(given[4]), axes = PyLong_AsLongLong(given[5]);
  if (PyErr_Occurred() != nullptr) return nullptr;
  const std::int64_t first = axis < 0 ? axis + x.dim() : axis;
  if (first < 0 || first + axes > x.dim()) Py_RETURN_NONE;
  for (std::int64_t place = first; place < first + axes; ++place) words.push_back(x.size(place));
  for (PyObject* const table : {given[2], given[3]}) {
    if (!PyDict_Check(table)) Py_RETURN_NONE;
    PyObject* one = nullptr;
    for (Py_ssize_t place = 0; PyDict_Next(table, &place, nullptr, &one) != 0;) {
      if (one != Py_None && !THPVariable_CheckExact(one)) Py_RETURN_NONE;
      words.push_back(one == Py_None ? -1 : number(THPVariable_Unpack(one).scalar_type()));
    }
  }
  return PyBytes_FromStringAndSize(reinterpret_cast<const char*>(words.data()),
                                   static_cast<Py_ssize_t>(words.size_in_bytes()));
  END_HANDLE_TH_ERRORS
}

}  // namespace weft::python
