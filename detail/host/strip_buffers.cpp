#include "strip_buffers.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <weft/engine/core/convert.hpp>

namespace weft::detail {
namespace {

/// `Size` is `size` for the common ones, which the compiler then moves without a call.
template <std::size_t Size = 0>
void move_each(strip to, strip from, int count, std::size_t size) {
  for (; count > 0; --count, to.first += to.step, from.first += from.step)
    std::memcpy(&element_at<std::byte>(to.first), &element_at<std::byte>(from.first), Size == 0 ? size : Size);
}

void move_elements(strip to, strip from, int count, std::size_t size) {
  if (size == 1) return move_each<1>(to, from, count, size);
  if (size == 2) return move_each<2>(to, from, count, size);
  if (size == 4) return move_each<4>(to, from, count, size);
  size == 8 ? move_each<8>(to, from, count, size) : move_each(to, from, count, size);
}

template <class To, class From>
void convert_each(strip to, strip from, int count) {
  for (; count > 0; --count, to.first += to.step, from.first += from.step)
    element_at<To>(to.first) = convert<To>(element_at<From>(from.first));
}

void convert_elements(strip floats, strip narrow, int count, dtype type, bool to_narrow) {
  dispatch<__half, __nv_bfloat16, __nv_fp8_e4m3, __nv_fp8_e5m2>(type, [&]<class T>() {
    to_narrow ? convert_each<T, float>(narrow, floats, count) : convert_each<float, T>(floats, narrow, count);
  });
}

}  // namespace

strip_buffers::strip_buffers(std::span<const operand> operands, const strip_format* formats, int most)
    : operands_(operands), formats_(formats), length_(most) {
  while (!lay_out()) length_ /= 2;
  // An element may be larger than all the buffers, so these are on the heap.
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].discarded) continue;
    const std::size_t alignment = std::max(static_cast<std::size_t>(operands[i].alignment), alignof(float));
    const std::size_t bytes =
        std::max(static_cast<std::size_t>(operands[i].element_size), sizeof(float)) * static_cast<std::size_t>(length_);
    std::size_t space = bytes + alignment;
    void* first = discarded_.emplace_back(space).data();
    buffers_[i].data = static_cast<std::byte*>(std::align(alignment, bytes, first, space));
  }
}

/// A single element is an array where it lies, so at length 1 only floats need room.
bool strip_buffers::lay_out() {
  buffers_.clear();
  void* next = memory_;
  std::size_t left = sizeof(memory_);
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const bool as_float = formats_[i].as_float;
    const std::size_t size = as_float ? sizeof(float) : static_cast<std::size_t>(operands_[i].element_size);
    const bool needed = !operands_[i].discarded && (as_float || (formats_[i].is_array && length_ > 1));
    const std::size_t bytes = needed ? size * static_cast<std::size_t>(length_) : 0;
    const std::size_t alignment = as_float ? alignof(float) : static_cast<std::size_t>(operands_[i].alignment);
    if (needed && std::align(alignment, bytes, next, left) == nullptr) return false;
    buffers_.push_back({static_cast<std::byte*>(next), 0, 0});
    next = static_cast<std::byte*>(next) + bytes;
    left -= bytes;
  }
  return true;
}

const strip* strip_buffers::open(const strip_list& in_memory, int count) {
  given_.clear();
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const strip_format& format = formats_[i];
    const auto size = static_cast<std::size_t>(operands_[i].element_size);
    const strip& home = in_memory[i];
    if (!operands_[i].discarded && !format.as_float && (!format.is_array || home.step == size || count == 1)) {
      given_.push_back(home);
      continue;
    }
    buffer& own = buffers_[i];
    const strip array{reinterpret_cast<std::uint64_t>(own.data), format.as_float ? sizeof(float) : size};
    given_.push_back(array);
    if (operands_[i].written || (own.first == home.first && own.count >= count)) continue;
    format.as_float ? convert_elements(array, home, count, format.stored, false)
                    : move_elements(array, home, count, size);
    own = {own.data, home.first, count};
  }
  return given_.begin();
}

void strip_buffers::close(const strip_list& in_memory, int count) const {
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    if (!operands_[i].written || operands_[i].discarded || given_[i].first == in_memory[i].first) continue;
    formats_[i].as_float
        ? convert_elements(given_[i], in_memory[i], count, formats_[i].stored, true)
        : move_elements(in_memory[i], given_[i], count, static_cast<std::size_t>(operands_[i].element_size));
  }
}

}  // namespace weft::detail
