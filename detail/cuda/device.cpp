// Reads the facts of a device and of a kernel.
#include <algorithm>
#include <array>
#include <utility>

#include "../support/tuning.hpp"
#include "once_per.hpp"
#include "relaxed_capture.hpp"
#include "runtime.hpp"
#include "status.hpp"

namespace weft {
namespace detail {
namespace {

device_facts read_facts(int ordinal, const char* op) {
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check_cuda(cudaDeviceGetAttribute(&value, which, ordinal), op, "querying the GPU");
    return value;
  };
  return {
      .ordinal = ordinal,
      .multiprocessors = attribute(cudaDevAttrMultiProcessorCount),
      .threads_per_sm = attribute(cudaDevAttrMaxThreadsPerMultiProcessor),
      .registers_per_sm = attribute(cudaDevAttrMaxRegistersPerMultiprocessor),
      .shared_bytes_per_sm = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
      .shared_bytes_per_block = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
      .l2_bytes = attribute(cudaDevAttrL2CacheSize),
      .grid = {attribute(cudaDevAttrMaxGridDimX), attribute(cudaDevAttrMaxGridDimY), attribute(cudaDevAttrMaxGridDimZ)},
      .reads_pageable_memory = attribute(cudaDevAttrPageableMemoryAccess) != 0,
      .has_memory_pools = attribute(cudaDevAttrMemoryPoolsSupported) != 0,
      // The clock is in kHz, and the bus moves its bits twice in a cycle. The planner divides by the result.
      .bytes_per_ns =
          std::max(attribute(cudaDevAttrMemoryClockRate) * 2e-6 * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8,
                   tuning::least_bytes_per_ns)};
}

/// If the driver runs out of memory while it loads a kernel, every later launch of that kernel in the context fails
/// with cudaErrorUnknown, and no call makes it load again. So it must not be asked to try.
void require_room_for_a_kernel(const char* op) {
  const relaxed_capture relaxed;
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), op, "loading a kernel");
  if (free >= tuning::bytes_to_load_a_kernel) return;
  fail(error_code::cuda_failure, op, "the GPU is out of memory: loading a kernel needs ",
       tuning::bytes_to_load_a_kernel, " free bytes, but there are ", free);
}

}  // namespace

int current_device(const char* op) {
  int ordinal = 0;
  check_cuda(cudaGetDevice(&ordinal), op, "finding a GPU");
  return ordinal;
}

device_facts facts_for(const gpu& on, const char* op) {
  static once_per<int, device_facts> known;
  const int ordinal = current_device(op);
  device_facts facts = known.get(ordinal, [&] { return read_facts(ordinal, op); });
  facts.grid = narrowed(op, options_of(on).limits, facts.grid);
  return facts;
}

const kernel_facts& facts_for(const void* kernel, const char* op) {
  static std::array<once_per<std::pair<const void*, int>, kernel_facts>, 61> known;
  return known[reinterpret_cast<std::uintptr_t>(kernel) % known.size()].get({kernel, current_device(op)}, [&] {
    require_room_for_a_kernel(op);
    cudaFuncAttributes attributes{};
    const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel);
    check_cuda(status, op, "loading a kernel",
               status == cudaErrorMemoryAllocation
                   ? ". The driver may now refuse that kernel until its context is made anew"
                   : "");
    return kernel_facts{.architecture = attributes.ptxVersion,
                        .registers = attributes.numRegs,
                        .static_shared_bytes = static_cast<int>(attributes.sharedSizeBytes)};
  });
}

}  // namespace detail

launch_config grid_for(std::int64_t n, std::int64_t block_size) {
  return grid_for(n, block_size, detail::facts_for(gpu{}, "grid_for").grid);
}

bool gpu_available() noexcept {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count > 0;
  (void)cudaGetLastError();
  return false;
}

}  // namespace weft
