// Shapes and layouts for the Thrust adapter.
#include <weft/engine/values/adapters.hpp>

#include "../checks/shapes.hpp"
#include "../support/message.hpp"

namespace weft::detail {

void check_vector_shape(const dims& shape, std::size_t size) {
  check_shape("from_thrust", shape);
  if (static_cast<std::size_t>(product(shape)) != size) {
    fail(error_code::bad_shape, "from_thrust", "shape ", shape, " has ", product(shape),
         " elements, but the vector has ", size);
  }
}

layout merged_innermost_first(const layout& of) {
  if (product(of.shape) <= 1) return {{product(of.shape)}, {1}};
  layout merged;
  for (std::int64_t axis = of.shape.size() - 1; axis >= 0; --axis) {
    if (of.shape[axis] == 1) continue;
    const std::int64_t inner = merged.shape.size() - 1;
    if (inner >= 0 && of.strides[axis] == __int128_t{merged.shape[inner]} * merged.strides[inner]) {
      merged.shape[inner] *= of.shape[axis];
    } else {
      merged.shape.push_back(of.shape[axis]);
      merged.strides.push_back(of.strides[axis]);
    }
  }
  return merged;
}

}  // namespace weft::detail
