#include "reach.hpp"

#include <algorithm>
#include <array>

#include "../cuda/driver.hpp"
#include "../cuda/runtime.hpp"
#include "../cuda/status.hpp"

namespace weft::detail {
namespace {

/// Returns whether the driver is there, initialized, and has answered.
template <std::size_t Count>
bool query(std::array<CUpointer_attribute, Count> attributes, std::array<void*, Count> results, std::uint64_t address) {
  const driver_calls* const driver = loaded_driver();
  return driver != nullptr &&
         driver->pointer_attributes(Count, attributes.data(), results.data(), address) == CUDA_SUCCESS;
}

/// Whether a null `devicePointer` shows that peer access is off. A thread with no context gets one for any memory, and
/// pools and virtual mappings, which belong to no context, grant access in their own ways.
bool follows_peer_access(std::uint64_t address) {
  CUcontext owner = nullptr;
  return contexts_for(CU_STREAM_LEGACY).exists &&
         query<1>({CU_POINTER_ATTRIBUTE_CONTEXT}, {static_cast<void*>(&owner)}, address) && owner != nullptr;
}

bool is_capturing(const gpu& on, const char* op) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check_cuda(cudaStreamIsCapturing(on.stream(), &status), op, "querying the stream");
  return status != cudaStreamCaptureStatusNone;
}

}  // namespace

const char* host_reach::out_of_reach(std::uint64_t address) {
  unsigned type = 0;
  unsigned managed = 0;
  // Before the driver is initialized this fails, and there is no GPU memory.
  if (!query<2>({CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED}, {&type, &managed}, address))
    return nullptr;
  return type == CU_MEMORYTYPE_DEVICE && managed == 0 ? "GPU memory, which the host executor cannot access" : nullptr;
}

gpu_reach::gpu_reach(const gpu& on, const char* op) : on_(on), op_(op), ordinal_(current_device(op)) {}

/// The usual case, in one query to the driver. An allocation may reserve more than is mapped, or share its mapping.
bool gpu_reach::find_own_allocation(std::uint64_t address) {
  unsigned type = 0;
  int ordinal = -1;
  std::uint64_t reserved_first = 0;
  std::uint64_t reserved_bytes = 0;
  std::uint64_t mapped_first = 0;
  std::uint64_t mapped_bytes = 0;
  constexpr std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                     CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,  CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                                     CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
  if (!query(attributes, {&type, &ordinal, &reserved_first, &reserved_bytes, &mapped_first, &mapped_bytes}, address))
    return false;
  if (type != CU_MEMORYTYPE_DEVICE || ordinal != ordinal_) return false;
  known_first_ = std::max(reserved_first, mapped_first);
  known_bytes_ =
      std::max(std::min(reserved_first + reserved_bytes, mapped_first + mapped_bytes), known_first_) - known_first_;
  return true;
}

const char* gpu_reach::ask(std::uint64_t address) {
  if (find_own_allocation(address)) return nullptr;
  const device_facts device = facts_for(on_, op_);
  const auto* const pointer = reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, pointer), op_, "querying a pointer");
  if (attributes.type == cudaMemoryTypeUnregistered) {
    // Memory that a capture allocates has no mapping yet, and looks the same as malloc's.
    if (device.reads_pageable_memory || is_capturing(on_, op_)) return nullptr;
    return "pageable host memory or no memory at all, which the GPU cannot access";
  }
  // A thread with no context gets a null `devicePointer` for any memory.
  if (attributes.type == cudaMemoryTypeHost && attributes.devicePointer != nullptr &&
      attributes.devicePointer != pointer)
    return "registered host memory, which the GPU has at another address; cudaHostGetDevicePointer gives that";
  if (attributes.type == cudaMemoryTypeDevice && attributes.device != device.ordinal &&
      attributes.devicePointer == nullptr) {
    int linked = 0;
    check_cuda(cudaDeviceCanAccessPeer(&linked, device.ordinal, attributes.device), op_, "querying peer access");
    if (linked == 0 || follows_peer_access(address)) return "another GPU's memory, which the current one cannot access";
  }
  return nullptr;
}

}  // namespace weft::detail
