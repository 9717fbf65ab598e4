// The extension module that is built against one version of PyTorch. PyTorch's headers take most of the time to compile
// it, so it is one translation unit.
#include <pybind11/pybind11.h>

#include "eager.hpp"
#include "foreign.hpp"
#include "overrides.hpp"

namespace weft::python {
namespace {

using c10::DispatchKey;

/// Neither `vmap` nor `torch.jit.trace` decomposes an operator by itself.
constexpr DispatchKey decomposing_keys[] = {DispatchKey::FuncTorchBatchedDecomposition, DispatchKey::Tracer};

void register_passes(torch::Library& library) {
  define_passes(library);
  for (const char* const name : {"_norm", "_updating_norm"}) {
    const auto add = [&](DispatchKey key, forward_signature* kernel) {
      library.impl(name, torch::dispatch(key, kernel));
    };
    add(DispatchKey::Autograd, forward_kernel<record_forward>);
    add(DispatchKey::Meta, forward_kernel<allocate_forward>);
    for (const DispatchKey key : {DispatchKey::CPU, DispatchKey::CUDA}) add(key, forward_kernel<run_forward>);
    for (const DispatchKey key : decomposing_keys) add(key, forward_kernel<forward_in_aten>);
  }
  library.impl("_norm_backward", torch::dispatch(DispatchKey::Meta, &backward_kernel<false>));
  for (const DispatchKey key : {DispatchKey::CPU, DispatchKey::CUDA})
    library.impl("_norm_backward", torch::dispatch(key, &backward_kernel<true>));
}

template <auto Function>
void add_function(pybind11::module_& module, const char* name) {
  // Python's own way to cast a function of another signature.
  const auto function = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(Function));
  static PyMethodDef methods[] = {{name, function, METH_FASTCALL, nullptr}, {}};
  if (PyModule_AddFunctions(module.ptr(), methods) != 0) throw pybind11::error_already_set();
}

template <auto Describe>
void register_norm(pybind11::module_& module, torch::Library& library, const char* name, const char* arguments) {
  library.def(c10::str(name, "(", arguments, ") -> ", composite<Describe>::results).c_str());
  library.impl(name, torch::dispatch(DispatchKey::CompositeImplicitAutograd, &composite<Describe>::kernel));
  for (const DispatchKey key : decomposing_keys) library.impl(name, torch::dispatch(key, &composite<Describe>::kernel));
  add_function<eager_function<Describe>>(module, name);
}

/// Importing registers nothing, since the module is also built where weft._native is not yet installed.
void start(pybind11::module_& module, const pybind11::capsule& table) {
  kernels = static_cast<const kernel_table*>(PyCapsule_GetPointer(table.ptr(), kernel_table_name));
  if (kernels == nullptr) throw pybind11::error_already_set();

  // Neither library is destroyed at exit, when autograd's threads may still be at work.
  static auto& library = *new torch::Library(torch::Library::FRAGMENT, "weft", {}, __FILE__, __LINE__);
  static auto& overrides = *new std::unique_ptr<torch::Library>;

  register_passes(library);
  register_norm<batch_norm>(module, library, "batch_norm",
                            "Tensor input, Tensor? weight, Tensor? bias, Tensor? residual, Tensor(a!)? running_mean,"
                            " Tensor(b!)? running_var, bool training, float momentum, Tensor? device_momentum,"
                            " Tensor(c!)? batches, float eps, str activation, float negative_slope, str group,"
                            " bool keeps_output=False");
  register_norm<layer_norm>(module, library, "layer_norm",
                            "Tensor input, int[] normalized_shape, Tensor? weight, Tensor? bias, float eps,"
                            " float weight_offset");
  register_norm<rms_norm>(module, library, "rms_norm",
                          "Tensor input, int[] normalized_shape, Tensor? weight, float? eps, float weight_offset");
  register_norm<add_layer_norm>(module, library, "add_layer_norm",
                                "Tensor input, Tensor residual, int[] normalized_shape, Tensor? weight, Tensor? bias,"
                                " float eps, float weight_offset");
  register_norm<add_rms_norm>(module, library, "add_rms_norm",
                              "Tensor input, Tensor residual, int[] normalized_shape, Tensor? weight, float? eps,"
                              " float weight_offset");
  register_norm<group_norm>(
      module, library, "group_norm",
      "Tensor input, int groups, Tensor? weight, Tensor? bias, float eps, str activation, float negative_slope");
  register_norm<instance_norm>(
      module, library, "instance_norm",
      "Tensor input, Tensor? weight, Tensor? bias, float eps, str activation, float negative_slope");

  add_function<foreign_signature>(module, "foreign_signature");
  add_function<foreign_norm>(module, "foreign_norm");
  module.def("enable", [](bool on_host) {
    if (!overrides) overrides = override_aten(on_host ? DispatchKey::CPU : DispatchKey::CUDA);
  });
  module.def("disable", [] { overrides.reset(); });
  module.def("overridden_calls", [] { return overridden_calls.load(); });
}

}  // namespace
}  // namespace weft::python

PYBIND11_MODULE(weft_operators, module) { module.def("start", weft::python::start); }
