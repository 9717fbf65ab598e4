#include "library_scratch.hpp"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "../../detail/adapters/dlpack.hpp"
#include "../../detail/cuda/runtime.hpp"
#include "../../detail/support/message.hpp"

namespace weft::python {
namespace {

struct lender {
  const exchange_table* library;
  const char* op;
  std::vector<std::pair<void*, versioned_tensor*>> loans;
};
thread_local lender current{};

void* borrow(std::size_t bytes, cudaStream_t /*stream*/) {
  lender& from = current;
  from.loans.reserve(from.loans.size() + 1);
  std::size_t space = detail::scratch_to_provide(bytes);
  const auto extent = static_cast<std::int64_t>(space);
  detail::dlpack_fields wanted{.data = nullptr,
                               .device = {detail::dlpack_cuda, detail::current_device(from.op)},
                               .rank = 1,
                               .type = {detail::dlpack_unsigned, 8},
                               .lanes = 1,
                               .shape = &extent,
                               .strides = nullptr,
                               .byte_offset = 0};
  versioned_tensor* made = nullptr;
  std::string reason;
  const auto complain = [](void* text, const char* /*kind*/, const char* message) {
    *static_cast<std::string*>(text) = message;
  };
  if (from.library->allocate(&wanted, &made, &reason, complain) != 0 || made == nullptr) {
    const std::string failure = "allocating scratch memory failed: " + reason.substr(0, reason.find('\n'));
    // DLPack passes on only the text of an error.
    if (reason.find("out of memory") == std::string::npos) detail::fail(error_code::cuda_failure, from.op, failure);
    throw out_of_memory(detail::text("weft::", from.op, ": ", failure));
  }
  void* memory = static_cast<char*>(made->tensor.data) + made->tensor.byte_offset;
  std::align(detail::scratch_alignment, bytes, memory, space);
  from.loans.emplace_back(memory, made);
  return memory;
}

void give_back(void* memory) {
  auto& loans = current.loans;
  const auto loan = std::ranges::find(loans, memory, &std::pair<void*, versioned_tensor*>::first);
  versioned_tensor* const tensor = loan->second;
  loans.erase(loan);
  if (tensor->deleter != nullptr) tensor->deleter(tensor);
}

}  // namespace

detail::scratch_allocator allocator_of(const exchange_table& library, const char* op) {
  current.library = &library;
  current.op = op;
  return {borrow, give_back};
}

}  // namespace weft::python
