// Makes, reads and compares the cases' tensors.
#include "tensors.hpp"

#include <sstream>
#include <stdexcept>

#include "machine.hpp"

namespace user_ops {
namespace {

constexpr std::size_t alignment = 512;  // as from PyTorch's allocator

std::span<std::byte> pool;
std::size_t used_bytes = 0;
unsigned seed = 0;

std::size_t bytes_of(weft::dtype type, i64 count) {
  std::size_t bytes = 0;
  with_element_type(type, [&]<class T>() { bytes = static_cast<std::size_t>(count) * sizeof(T); });
  return bytes;
}

}  // namespace

void reset_pool(std::span<std::byte> memory) {
  pool = memory;
  used_bytes = 0;
  seed = 0;
}

std::size_t used_pool_bytes() { return used_bytes; }

void* random_elements(weft::dtype type, i64 count, double low, double high) {
  const std::size_t start = (used_bytes + alignment - 1) / alignment * alignment;
  used_bytes = start + bytes_of(type, count);
  if (used_bytes > pool.size()) throw std::runtime_error("the pool is full");
  void* const data = pool.data() + start;
  fill(type, data, count, {++seed, static_cast<float>(low), static_cast<float>(high)});
  return data;
}

values read(const weft::any_const_view& dense) {
  std::vector<std::byte> bytes(bytes_of(dense.dtype(), dense.size()));
  copy_to_host(bytes, dense.data());
  values result(dense.size());
  with_element_type(dense.dtype(), [&]<class T>() {
    const auto* const elements = reinterpret_cast<const T*>(bytes.data());
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = static_cast<double>(elements[i]);
  });
  return result;
}

void expect(const std::string& what, const weft::any_const_view& got, const values& wanted, tolerance allowed) {
  const values found = read(got);
  if (found.size() != wanted.size()) throw std::runtime_error(what + " has the wrong size");
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (std::abs(found[i] - wanted[i]) <= allowed.absolute + allowed.relative * std::abs(wanted[i])) continue;
    std::ostringstream message;
    message << what << '[' << i << "] is " << found[i] << ", not " << wanted[i];
    throw std::runtime_error(message.str());
  }
}

}  // namespace user_ops
