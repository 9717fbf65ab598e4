// Reads a device's facts, and launches kernels.
#include <array>
#include <utility>
#include <weft/engine/runtime.hpp>
#include <weft/engine/tuning.hpp>

#include "cuda_status.hpp"
#include "once_per.hpp"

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
      .grid = {attribute(cudaDevAttrMaxGridDimX), attribute(cudaDevAttrMaxGridDimY), attribute(cudaDevAttrMaxGridDimZ)},
      .reads_pageable_memory = attribute(cudaDevAttrPageableMemoryAccess) != 0,
      .has_memory_pools = attribute(cudaDevAttrMemoryPoolsSupported) != 0};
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
    cudaFuncAttributes attributes{};
    check_cuda(cudaFuncGetAttributes(&attributes, kernel), op, "loading a kernel");
    return kernel_facts{.architecture = attributes.ptxVersion,
                        .registers = attributes.numRegs,
                        .static_shared_bytes = static_cast<int>(attributes.sharedSizeBytes)};
  });
}

void launch_kernel(const gpu& on, const char* op, const void* kernel, const launch_config& config,
                   std::size_t shared_bytes, void** parameters) {
  const kernel_facts& facts = facts_for(kernel, op);
  if (static_cast<int>(shared_bytes) + facts.static_shared_bytes > tuning::shared_bytes) {
    // Each context needs the opt-in. It is always the most, since a smaller one would lower another thread's.
    const int most = facts_for(on, op).shared_bytes_per_block - facts.static_shared_bytes;
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most), op,
               "asking for shared memory");
  }
  cudaLaunchConfig_t launch{};
  launch.gridDim = config.grid;
  launch.blockDim = config.block;
  launch.dynamicSmemBytes = shared_bytes;
  launch.stream = on.stream();
  // The launch may overlap the end of the kernel before it, if its `await_earlier_kernels` was compiled in.
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  launch.attrs = &overlap;
  launch.numAttrs = facts.architecture >= 90 ? 1 : 0;
  check_cuda(cudaLaunchKernelExC(&launch, kernel, parameters), op, "launching a kernel");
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
