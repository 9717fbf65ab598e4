// Runs the checks on the host executor, and times nothing.
#include <algorithm>

#include "machine.hpp"

namespace user_ops {

std::span<std::byte> open_pool() {
  constexpr std::size_t bytes = std::size_t{64} << 20;
  static auto* const memory = new std::byte[bytes];
  return {memory, bytes};
}

void fill(weft::dtype type, void* data, i64 count, const random_sequence& random) {
  with_element_type(type, [&]<class T>() {
    for (i64 i = 0; i < count; ++i) static_cast<T*>(data)[i] = random.at<T>(i);
  });
}

void copy_to_host(std::span<std::byte> to, const void* from) {
  std::copy_n(static_cast<const std::byte*>(from), to.size(), to.begin());
}

std::optional<times> measure(const timed_case& /*timed*/) { return std::nullopt; }

}  // namespace user_ops
