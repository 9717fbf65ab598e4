// The part of the DLPack adapter that the Python binding shares.
#pragma once

#include <weft/engine/values/adapters.hpp>

namespace weft::detail {

enum dlpack_device_code : std::int32_t { dlpack_cpu = 1, dlpack_cuda = 2, dlpack_pinned = 3, dlpack_managed = 13 };

/// CUDA's e4m3 has no infinities, which makes it DLPack's e4m3fn.
enum dlpack_type_code : std::uint8_t {
  dlpack_signed = 0,
  dlpack_unsigned = 1,
  dlpack_ieee = 2,
  dlpack_bfloat = 4,
  dlpack_boolean = 6,
  dlpack_e4m3fn = 10,
  dlpack_e5m2 = 12
};

/// As `import_dlpack`, but it leaves the checks of the memory to the op that takes the view.
any_view view_of_dlpack(const host& on, const dlpack_fields& tensor);
any_view view_of_dlpack(const gpu& on, const dlpack_fields& tensor);

}  // namespace weft::detail
