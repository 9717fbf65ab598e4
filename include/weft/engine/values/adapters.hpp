// The compiled side of the adapters. It speaks in plain values, so the library builds without the others' headers.
#pragma once

#include <cstdint>
#include <weft/executor.hpp>
#include <weft/view.hpp>

namespace weft::detail {

/// Refuses what an op refuses in an input: a null or misaligned pointer, and memory out of the executor's reach.
void check_elements(const host& on, const char* op, const void* data, int size, int alignment, const layout& of);
void check_elements(const gpu& on, const char* op, const void* data, int size, int alignment, const layout& of);

// Thrust

/// Refuses a shape that does not have exactly `size` elements.
void check_vector_shape(const dims& shape, std::size_t size);

/// The same elements in the same order on the fewest axes, innermost first. There is at least one axis.
layout merged_innermost_first(const layout& of);

// mdspan

enum class mdspan_layout { right, left, stride };

struct mdspan_type {
  mdspan_layout layout;
  dims static_extents;  ///< -1 where dynamic
  std::uint64_t largest_index;
};

/// The strides with which an mdspan of this type addresses the same elements. It is an error if there are none.
dims mdspan_strides(const layout& of, const mdspan_type& type);

// DLPack

struct dlpack_device {
  std::int32_t type;
  std::int32_t id;
};

struct dlpack_type {
  std::uint8_t code;
  std::uint8_t bits;
};

/// The fields of a DLTensor.
struct dlpack_fields {
  void* data;
  dlpack_device device;
  std::int32_t rank;
  dlpack_type type;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct dlpack_labels {
  dlpack_device device;
  dlpack_type type;
};

[[noreturn]] void fail_dlpack_version(std::uint32_t major, std::uint32_t minor);
[[noreturn]] void fail_dlpack_read_only();

any_view import_dlpack(const host& on, const dlpack_fields& tensor);
any_view import_dlpack(const gpu& on, const dlpack_fields& tensor);

/// Checks a view that is about to be exported, and names its device and type.
dlpack_labels dlpack_labels_for(const host& on, const any_const_view& source);
dlpack_labels dlpack_labels_for(const gpu& on, const any_const_view& source);

}  // namespace weft::detail
