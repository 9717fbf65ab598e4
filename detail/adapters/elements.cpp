// The ops' checks on memory, for a view that crosses to or from another library.
#include <weft/engine/values/adapters.hpp>

#include "../checks/memory_checks.hpp"

namespace weft::detail {
namespace {

template <class On>
void check_as_input(const On& on, const char* op, const void* data, int size, int alignment, const layout& of) {
  const operand inputs[] = {{.kind = operand_kind::tensor,
                             .data = const_cast<void*>(data),
                             .element_size = size,
                             .alignment = alignment,
                             .own = of,
                             .name = "the tensor"}};
  check_memory(on, op, inputs);
}

}  // namespace

void check_elements(const host& on, const char* op, const void* data, int size, int alignment, const layout& of) {
  check_as_input(on, op, data, size, alignment, of);
}

void check_elements(const gpu& on, const char* op, const void* data, int size, int alignment, const layout& of) {
  check_as_input(on, op, data, size, alignment, of);
}

}  // namespace weft::detail
