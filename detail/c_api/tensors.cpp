#include "tensors.hpp"

#include <algorithm>
#include <stdexcept>
#include <weft/activation.hpp>

#include "../support/dtypes.hpp"
#include "status.hpp"

namespace weft::detail {
namespace {

static_assert(dtype{WEFT_FLOAT64} == dtype::float64 && dtype{WEFT_FLOAT32} == dtype::float32 &&
              dtype{WEFT_FLOAT16} == dtype::float16 && dtype{WEFT_BFLOAT16} == dtype::bfloat16 &&
              dtype{WEFT_FLOAT8_E4M3} == dtype::float8_e4m3 && dtype{WEFT_FLOAT8_E5M2} == dtype::float8_e5m2 &&
              dtype{WEFT_INT8} == dtype::int8 && dtype{WEFT_INT16} == dtype::int16 &&
              dtype{WEFT_INT32} == dtype::int32 && dtype{WEFT_INT64} == dtype::int64 &&
              dtype{WEFT_UINT8} == dtype::uint8 && dtype{WEFT_UINT16} == dtype::uint16 &&
              dtype{WEFT_UINT32} == dtype::uint32 && dtype{WEFT_UINT64} == dtype::uint64 &&
              dtype{WEFT_BOOLEAN} == dtype::boolean);
static_assert(activation{WEFT_ACTIVATION_NONE} == activation::none &&
              activation{WEFT_ACTIVATION_RELU} == activation::relu &&
              activation{WEFT_ACTIVATION_SILU} == activation::silu &&
              activation{WEFT_ACTIVATION_LEAKY_RELU} == activation::leaky_relu &&
              activation{WEFT_ACTIVATION_RELU6} == activation::relu6 &&
              activation{WEFT_ACTIVATION_GELU} == activation::gelu &&
              activation{WEFT_ACTIVATION_HARDSWISH} == activation::hardswish);

/// A null pointer stays null, for the op to refuse if the tensor has elements.
void* first_element(const char* op, const char* name, void* data, std::int64_t offset, dtype type) {
  if (data == nullptr) return nullptr;
  const __int128_t address = reinterpret_cast<std::uint64_t>(data) + __int128_t{offset} * size_of(type);
  if (address >> 64 != 0)
    fail(error_code::bad_shape, op, name, " has offset ", offset, ", which leaves the address space");
  return reinterpret_cast<void*>(static_cast<std::uint64_t>(address));  // NOLINT(performance-no-int-to-ptr)
}

any_view view_of(const char* op, const char* name, const weft_tensor& given) {
  const dtype type{given.dtype};
  if (!is_known(type)) fail(error_code::bad_dtype, op, name, " has dtype ", type);
  if (given.rank < 0 || given.rank > max_rank) {
    fail(error_code::bad_shape, op, name, " has rank ", given.rank, ", not 0 to ", max_rank);
  }
  if (given.rank > 0 && given.shape == nullptr) fail(error_code::missing_argument, op, name, " has a null shape");
  const auto rank = static_cast<std::size_t>(given.rank);
  void* const data = first_element(op, name, given.data, given.offset, type);
  try {
    if (given.strides == nullptr) return {data, type, std::span(given.shape, rank)};
    return {data, type, std::span(given.shape, rank), std::span(given.strides, rank)};
  } catch (const error& failure) {
    const std::string words = failure.what();  // A view knows neither the op nor its own name.
    fail(failure.code(), op, name, words.substr(words.find(": ")));
  }
}

const weft_tensor* wanted(const char* op, const tensor_parameter& one) {
  if (one.place_in_mask < 0) return one.description;
  if (!require_pointer(op, "output_mask", one.mask)[one.place_in_mask]) return nullptr;
  if (one.description == nullptr)
    fail(error_code::missing_argument, op, one.name, " is null, but output_mask asks for it");
  return one.description;
}

std::string device_name(int device) { return device == WEFT_HOST ? "the host" : text("GPU ", device); }

}  // namespace

tensor_list::tensor_list(const char* op, std::initializer_list<tensor_parameter> parameters) {
  entries_.reserve(parameters.size());
  const char* first = nullptr;
  for (const tensor_parameter& one : parameters) {
    entry& kept = entries_.emplace_back(entry{one.name});
    const weft_tensor* const given = wanted(op, one);
    if (given == nullptr) continue;
    kept = {one.name, view_of(op, one.name, *given), given->offset};
    if (given->device < WEFT_HOST) {
      fail(error_code::invalid_argument, op, one.name, " has device ", given->device,
           ", not WEFT_HOST or a CUDA ordinal");
    }
    if (first == nullptr) {
      first = one.name;
      device_ = given->device;
    } else if (given->device != device_) {
      fail(error_code::invalid_argument, op, one.name, " is on ", device_name(given->device), ", but ", first,
           " is on ", device_name(device_));
    }
  }
}

const any_view& tensor_list::operator[](std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &entry::name);
  if (found == entries_.end()) throw std::logic_error("no tensor is called " + std::string(name));
  return found->view;
}

any_view tensor_list::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &entry::name);
  return found == entries_.end() ? any_view{} : found->view;
}

tensor_list tensor_list::with_data(const char* op, std::span<void* const> data) const {
  if (data.size() != entries_.size()) {
    fail(error_code::invalid_argument, op, "there are ", data.size(), " new pointers for ", entries_.size(),
         " tensor parameters");
  }
  tensor_list moved = *this;
  for (std::size_t i = 0; i < data.size(); ++i) {
    auto& [name, view, offset] = moved.entries_[i];
    if (view)
      view = {first_element(op, name, data[i], offset, view.dtype()), view.dtype(), view.shape(), view.strides()};
  }
  return moved;
}

std::vector<operand> tensor_list::operands() const {
  std::vector<operand> all;
  for (const auto& [name, view, offset] : entries_) {
    if (!view) continue;
    all.push_back({.kind = operand_kind::tensor,
                   .data = view.data(),
                   .element_size = size_of(view.dtype()),
                   .own = layout_of(view),
                   .name = name});
  }
  return all;
}

dims checked_axes(const char* op, const std::int64_t* axes, std::size_t count) {
  if (count > max_rank)
    fail(error_code::invalid_argument, op, "there are ", count, " axes, but a tensor has ", max_rank, " at most");
  return count == 0 ? dims{} : dims{std::span(require_pointer(op, "axes", axes), count)};
}

}  // namespace weft::detail
