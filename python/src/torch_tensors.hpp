// What a PyTorch tensor knows and DLPack does not pass on: its negative bit, zeros with no memory, and its version.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace weft::python {

namespace nb = nanobind;

/// `wrapper` is a subclass that implements the ops itself, such as DTensor, and has no elements of its own.
enum class torch_type : std::uint8_t { none, plain, wrapper };

torch_type torch_type_of(nb::handle type);

/// The tensors of one call.
class torch_tensors {
 public:
  /// The tensor, or a copy if its memory does not hold its values.
  nb::handle in_memory(nb::handle tensor, torch_type type, bool written);

  /// After the op: brings what it wrote to a copy back, and tells autograd of every write.
  void finish();

 private:
  std::vector<nb::object> copies_;
  std::vector<std::pair<nb::handle, nb::handle>> written_;  ///< a tensor, and what stood for it
};

/// `torch.OutOfMemoryError`, or `RuntimeError` in a process without PyTorch.
nb::object out_of_memory_type();

}  // namespace weft::python
