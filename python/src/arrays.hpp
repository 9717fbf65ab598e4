// Reads another library's array through one of three protocols, without a copy.
#pragma once

#include <nanobind/nanobind.h>

#include <weft/engine/values/adapters.hpp>

#include "dlpack_abi.hpp"
#include "torch_tensors.hpp"

namespace weft::python {

namespace nb = nanobind;

/// Null unless the type's library has DLPack's table of C functions.
const exchange_table* exchange_table_of(nb::handle type);

struct array_type {
  const exchange_table* table;
  torch_type torch;
};

array_type array_type_of(nb::handle array);

/// It is valid while the array lives. Errors begin with "weft::from_dlpack: ", which the caller replaces.
class foreign_array {
 public:
  foreign_array(nb::handle array, const exchange_table* table);
  foreign_array(const foreign_array&) = delete;
  foreign_array& operator=(const foreign_array&) = delete;

  [[nodiscard]] bool is_on_gpu() const;

  /// The stream on which the array's library works, or null if it does not say.
  [[nodiscard]] cudaStream_t home_stream() const;

  /// The array, for work on `stream` if that is not null.
  const detail::dlpack_fields& open(cudaStream_t stream, bool written);

  /// What keeps the elements alive after `open`, if anything but the array does.
  [[nodiscard]] const nb::object& capsule() const { return capsule_; }

 private:
  void read_cuda_interface();
  void read_capsule(cudaStream_t stream);
  void mend_negative_strides();

  nb::handle array_;
  const exchange_table* table_ = nullptr;
  bool exports_capsule_ = false;
  bool read_only_ = false;
  detail::dlpack_fields fields_{};
  nb::object capsule_;
  dims shape_, strides_;  ///< where `fields_` may point
};

/// A stream's handle, where 0 is the legacy default stream.
cudaStream_t stream_at(std::uintptr_t handle);

}  // namespace weft::python
