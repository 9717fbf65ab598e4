// How DLPack 1.x lays out what its capsules point to, so that the package builds where there is no dlpack.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/values/adapters.hpp>

namespace weft::python {

static_assert(sizeof(detail::dlpack_fields) == 48 && offsetof(detail::dlpack_fields, shape) == 24,
              "dlpack_fields must lie in memory as a DLTensor does");

struct dlpack_version {
  std::uint32_t major, minor;
};

/// In a capsule named "dltensor_versioned". One named "dltensor" points to the tensor's fields themselves.
struct versioned_tensor {
  static constexpr std::uint64_t read_only = 1, copied = 2;

  dlpack_version version;
  void* owner;
  void (*deleter)(versioned_tensor* self);
  std::uint64_t flags;
  detail::dlpack_fields tensor;
};

/// The functions that an array's type may offer as `__dlpack_c_exchange_api__`. They return 0, or set a Python error.
struct exchange_table {
  dlpack_version version;
  void* older;
  /// It needs no interpreter, and reports to `complain`.
  int (*allocate)(detail::dlpack_fields* prototype, versioned_tensor** made, void* context,
                  void (*complain)(void* context, const char* kind, const char* message));
  void* unused[2];
  int (*describe)(void* array, detail::dlpack_fields* tensor);  ///< may be null
  int (*current_stream)(std::int32_t device_type, std::int32_t device, void** stream);
};

}  // namespace weft::python
