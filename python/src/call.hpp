// One call from Python: its arrays as views, its executor, and its order with the streams of the arrays' libraries.
#pragma once

#include <vector>

#include "arrays.hpp"

namespace weft::python {

class call {
 public:
  /// `stream` is the keyword that every op has.
  call(const char* op, nb::handle stream);

  /// The first array picks the executor, and the stream if none was given. None gives an absent view.
  any_view view_of(const char* name, nb::handle array, bool written);

  [[nodiscard]] bool is_on_gpu() const { return has_executor_ && stream_ != nullptr; }

  /// Calls `op(executor)` without the interpreter's lock.
  template <class Op>
  void run(const Op& op) {
    if (!is_on_gpu()) {
      const nb::gil_scoped_release unlocked;
      op(host{});
    } else {
      const gpu on = enter_stream();
      {
        const nb::gil_scoped_release unlocked;
        op(on);
      }
      leave_stream();
    }
    tensors_.finish();
  }

 private:
  any_view open(nb::handle array, bool written);
  gpu enter_stream();
  void leave_stream();

  const char* op_;
  bool has_executor_ = false;
  cudaStream_t stream_ = nullptr;            ///< null on the host
  const exchange_table* library_ = nullptr;  ///< the first array's, if the op runs on that library's stream
  std::vector<cudaStream_t> others_;         ///< on which the arrays' libraries work
  std::vector<nb::object> capsules_;
  bool has_homeless_capsule_ = false;
  torch_tensors tensors_;
};

}  // namespace weft::python
