#include "torch_tensors.hpp"

#include "../../detail/support/message.hpp"

namespace weft::python {
namespace {

using detail::fail;

/// None unless the process has imported it.
nb::object imported_torch() { return nb::borrow<nb::dict>(PyImport_GetModuleDict()).attr("get")("torch"); }

/// Looking these up for each tensor would take longer than calling them.
struct torch_functions {
  nb::object is_neg, is_zero, increment_version;
};

const torch_functions& functions() {
  // It is never destroyed, since that would be after the interpreter.
  static const auto& found = *[] {
    const nb::object torch = imported_torch();
    const nb::object tensor = torch.attr("Tensor");
    return new torch_functions{tensor.attr("is_neg"), tensor.attr("_is_zerotensor"),
                               torch.attr("autograd").attr("graph").attr("increment_version")};
  }();
  return found;
}

}  // namespace

torch_type torch_type_of(nb::handle type) {
  const nb::object tensor = nb::getattr(imported_torch(), "Tensor", nb::none());
  if (tensor.is_none() || PyObject_IsSubclass(type.ptr(), tensor.ptr()) != 1) return torch_type::none;
  const nb::object own = type.attr("__torch_dispatch__");
  return own.is(tensor.attr("__torch_dispatch__")) ? torch_type::plain : torch_type::wrapper;
}

nb::handle torch_tensors::in_memory(nb::handle tensor, torch_type type, bool written) {
  if (type == torch_type::wrapper) {
    fail(error_code::bad_dtype, "from_dlpack", nb::inst_name(tensor).c_str(),
         " is a tensor subclass with no elements of its own; pass a plain tensor");
  }
  const bool is_zero = functions().is_zero(tensor).is(Py_True);
  if (is_zero && written) fail(error_code::invalid_argument, "from_dlpack", "the tensor is a zero with no memory");
  nb::handle result = tensor;
  if (is_zero || functions().is_neg(tensor).is(Py_True))
    result = copies_.emplace_back(tensor.attr("detach")().attr("clone")());
  if (written) written_.emplace_back(tensor, result);
  return result;
}

void torch_tensors::finish() {
  for (const auto& [tensor, stand_in] : written_) {
    if (!tensor.is(stand_in)) nb::getattr(tensor, "data").attr("copy_")(stand_in);
    functions().increment_version(tensor);
  }
}

nb::object out_of_memory_type() { return nb::getattr(imported_torch(), "OutOfMemoryError", PyExc_RuntimeError); }

}  // namespace weft::python
