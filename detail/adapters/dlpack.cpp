// Checks and translates DLPack's fields. The codes are part of its ABI, so they need no dlpack.h.
#include "dlpack.hpp"

#include <limits>
#include <span>
#include <utility>

#include "../checks/shapes.hpp"
#include "../cuda/runtime.hpp"
#include "../cuda/status.hpp"
#include "../support/message.hpp"

namespace weft::detail {
namespace {

constexpr const char* importing = "from_dlpack";
constexpr const char* exporting = "to_dlpack";

constexpr std::pair<dtype, dlpack_type> types[] = {
    {dtype::float64, {dlpack_ieee, 64}},      {dtype::float32, {dlpack_ieee, 32}},
    {dtype::float16, {dlpack_ieee, 16}},      {dtype::bfloat16, {dlpack_bfloat, 16}},
    {dtype::float8_e4m3, {dlpack_e4m3fn, 8}}, {dtype::float8_e5m2, {dlpack_e5m2, 8}},
    {dtype::int8, {dlpack_signed, 8}},        {dtype::int16, {dlpack_signed, 16}},
    {dtype::int32, {dlpack_signed, 32}},      {dtype::int64, {dlpack_signed, 64}},
    {dtype::uint8, {dlpack_unsigned, 8}},     {dtype::uint16, {dlpack_unsigned, 16}},
    {dtype::uint32, {dlpack_unsigned, 32}},   {dtype::uint64, {dlpack_unsigned, 64}},
    {dtype::boolean, {dlpack_boolean, 8}}};

std::string place_of(const dlpack_device& device) {
  if (device.type == dlpack_cpu) return "the CPU";
  if (device.type == dlpack_cuda) return text("CUDA device ", device.id);
  return text("a device of DLPack type ", device.type);
}

bool serves_both_executors(const dlpack_device& device) {
  return device.type == dlpack_pinned || device.type == dlpack_managed;
}

void check_device(const host& /*on*/, const dlpack_device& device) {
  if (device.type == dlpack_cpu || serves_both_executors(device)) return;
  fail(error_code::unreachable_memory, importing, "the tensor is on ", place_of(device), ", but the executor is host");
}

void check_device(const gpu& /*on*/, const dlpack_device& device) {
  if (serves_both_executors(device)) return;
  if (device.type != dlpack_cuda) {
    fail(error_code::unreachable_memory, importing, "the tensor is on ", place_of(device), ", but the executor is gpu");
  }
  if (const int current = current_device(importing); device.id != current) {
    fail(error_code::unreachable_memory, importing, "the tensor is on ", place_of(device),
         ", but the current device is ", current);
  }
}

dtype dtype_of_tensor(const dlpack_fields& tensor) {
  if (tensor.lanes != 1) fail(error_code::bad_dtype, importing, "the dtype has ", tensor.lanes, " lanes, not 1");
  for (const auto& [ours, theirs] : types) {
    if (theirs.code == tensor.type.code && theirs.bits == tensor.type.bits) return ours;
  }
  fail(error_code::bad_dtype, importing, "there is no dtype for DLPack type code ", tensor.type.code, " with ",
       tensor.type.bits, " bits");
}

layout layout_of_tensor(const dlpack_fields& tensor) {
  if (tensor.rank < 0 || tensor.rank > max_rank) {
    fail(error_code::bad_shape, importing, "rank ", tensor.rank, " is not between 0 and ", max_rank);
  }
  if (tensor.rank > 0 && tensor.shape == nullptr) {
    fail(error_code::missing_argument, importing, "the tensor has rank ", tensor.rank, " and a null shape");
  }
  const auto rank = static_cast<std::size_t>(tensor.rank);
  const dims shape = std::span(tensor.shape, rank);
  check_shape(importing, shape);
  return tensor.strides == nullptr ? row_major_layout(shape) : strided_layout(shape, std::span(tensor.strides, rank));
}

void* first_element(const dlpack_fields& tensor) {
  if (tensor.data == nullptr) return nullptr;
  const std::uint64_t room = std::numeric_limits<std::uint64_t>::max() - reinterpret_cast<std::uint64_t>(tensor.data);
  if (tensor.byte_offset > room) {
    fail(error_code::invalid_argument, importing, "byte offset ", tensor.byte_offset, " overflows the address space");
  }
  return static_cast<char*>(tensor.data) + tensor.byte_offset;
}

template <class On>
any_view view_on(const On& on, const dlpack_fields& tensor) {
  check_device(on, tensor.device);
  const dtype type = dtype_of_tensor(tensor);
  const layout axes = layout_of_tensor(tensor);
  return {first_element(tensor), type, axes.shape, axes.strides};
}

template <class On>
any_view import_on(const On& on, const dlpack_fields& tensor) {
  const any_view result = view_on(on, tensor);
  const int size = tensor.type.bits / 8;
  check_elements(on, importing, result.data(), size, size, layout_of(result));
  return result;
}

template <class On>
dlpack_type checked_type(const On& on, const any_const_view& source) {
  if (!source) fail(error_code::missing_argument, exporting, "the view is absent");
  for (const auto& [ours, theirs] : types) {
    if (ours != source.dtype()) continue;
    check_elements(on, exporting, source.data(), theirs.bits / 8, theirs.bits / 8, layout_of(source));
    return theirs;
  }
  fail(error_code::bad_dtype, exporting, "the dtype is ", source.dtype());
}

/// The current device, unless the elements are in a peer's memory.
int device_holding(const any_const_view& source) {
  if (source.size() > 0) {
    cudaPointerAttributes attributes{};
    check_cuda(cudaPointerGetAttributes(&attributes, source.data()), exporting, "querying a pointer");
    if (attributes.type == cudaMemoryTypeDevice) return attributes.device;
  }
  return current_device(exporting);
}

}  // namespace

void fail_dlpack_version(std::uint32_t major, std::uint32_t minor) {
  fail(error_code::invalid_argument, importing, "the tensor has DLPack version ", major, ".", minor, ", not 1.x");
}

void fail_dlpack_read_only() {
  fail(error_code::invalid_argument, importing, "the tensor is read-only; ask for a const element type");
}

any_view view_of_dlpack(const host& on, const dlpack_fields& tensor) { return view_on(on, tensor); }
any_view view_of_dlpack(const gpu& on, const dlpack_fields& tensor) { return view_on(on, tensor); }

any_view import_dlpack(const host& on, const dlpack_fields& tensor) { return import_on(on, tensor); }
any_view import_dlpack(const gpu& on, const dlpack_fields& tensor) { return import_on(on, tensor); }

dlpack_labels dlpack_labels_for(const host& on, const any_const_view& source) {
  return {{dlpack_cpu, 0}, checked_type(on, source)};
}

dlpack_labels dlpack_labels_for(const gpu& on, const any_const_view& source) {
  const dlpack_type type = checked_type(on, source);
  return {{dlpack_cuda, device_holding(source)}, type};
}

}  // namespace weft::detail
