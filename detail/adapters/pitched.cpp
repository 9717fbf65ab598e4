// The strides of pitched memory.
#include <algorithm>
#include <limits>
#include <weft/pitched.hpp>

#include "../checks/shapes.hpp"
#include "../support/message.hpp"

namespace weft::detail {
namespace {

constexpr const char* from_pitched_op = "from_pitched";

/// The strides of `shape`, in an allocation whose blocks hold `block_rows` rows each.
dims strides_in_blocks(const dims& shape, std::size_t element_size, std::size_t pitch, std::size_t block_rows) {
  const std::int64_t last = shape.size() - 1;
  if (pitch % element_size != 0) {
    fail(error_code::invalid_argument, from_pitched_op, "a pitch of ", pitch,
         " bytes is not a multiple of the element size, ", element_size);
  }
  if (pitch / element_size < static_cast<std::size_t>(shape[last])) {
    fail(error_code::invalid_argument, from_pitched_op, "a pitch of ", pitch, " bytes is shorter than a row of ",
         shape[last], " elements of ", element_size, " bytes");
  }
  dims strides = shape;
  strides[last] = 1;
  std::size_t bytes = pitch;
  for (std::int64_t axis = last - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<std::int64_t>(bytes / element_size);
    const std::size_t steps = axis == last - 1 ? block_rows : static_cast<std::size_t>(shape[axis]);
    if (__builtin_mul_overflow(bytes, std::max<std::size_t>(steps, 1), &bytes) ||
        bytes > std::numeric_limits<std::int64_t>::max()) {
      fail(error_code::bad_shape, from_pitched_op, "shape ", shape, " with a pitch of ", pitch,
           " bytes overflows 64 bits");
    }
  }
  return strides;
}

}  // namespace

dims pitched_strides(const dims& shape, std::size_t element_size, std::size_t pitch) {
  if (shape.size() < 2)
    fail(error_code::bad_shape, from_pitched_op, "shape ", shape, " does not end in (rows, columns)");
  check_shape(from_pitched_op, shape);
  return strides_in_blocks(shape, element_size, pitch, static_cast<std::size_t>(shape[shape.size() - 2]));
}

dims pitched_strides(const dims& shape, std::size_t element_size, const cudaPitchedPtr& memory) {
  if (shape.size() != 3)
    fail(error_code::bad_shape, from_pitched_op, "shape ", shape, " is not (slices, rows, columns)");
  check_shape(from_pitched_op, shape);
  if (static_cast<std::size_t>(shape[1]) > memory.ysize) {
    fail(error_code::bad_shape, from_pitched_op, "shape ", shape, " has more rows than the ", memory.ysize,
         " of a slice");
  }
  return strides_in_blocks(shape, element_size, memory.pitch, memory.ysize);
}

}  // namespace weft::detail
