#include "fake_runtime.hpp"

#include <cstring>
#include <utility>

testing::fake_gpu testing::fake;

using testing::fake;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
extern "C" {

cudaError_t __wrap_cudaGetDevice(int* device) {
  *device = fake.current_device;
  return cudaSuccess;
}

cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int /*device*/) {
  constexpr std::pair<cudaDeviceAttr, int> limits[] = {{cudaDevAttrMultiProcessorCount, 132},
                                                       {cudaDevAttrMaxThreadsPerMultiProcessor, 2048},
                                                       {cudaDevAttrMaxRegistersPerMultiprocessor, 65'536},
                                                       {cudaDevAttrMaxSharedMemoryPerMultiprocessor, 233'472},
                                                       {cudaDevAttrMaxSharedMemoryPerBlockOptin, 232'448},
                                                       {cudaDevAttrL2CacheSize, 50 << 20},
                                                       {cudaDevAttrMemoryClockRate, 2'619'000},
                                                       {cudaDevAttrGlobalMemoryBusWidth, 5120},
                                                       {cudaDevAttrComputeCapabilityMajor, 9},
                                                       {cudaDevAttrClusterLaunch, 1},
                                                       {cudaDevAttrMaxGridDimX, 2'147'483'647},
                                                       {cudaDevAttrMaxGridDimY, 65'535},
                                                       {cudaDevAttrMaxGridDimZ, 65'535}};
  *value = 0;
  for (const auto& [name, limit] : limits) {
    if (name == which) *value = limit;
  }
  return cudaSuccess;
}

cudaError_t __wrap_cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  attributes->ptxVersion = 90;
  attributes->numRegs = 64;
  return cudaSuccess;
}

cudaError_t __wrap_cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = *total = fake.free_bytes;
  return cudaSuccess;
}

cudaError_t __wrap_cudaFuncSetAttribute(const void* /*kernel*/, cudaFuncAttribute /*which*/, int /*value*/) {
  return cudaSuccess;
}

cudaError_t __wrap_cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  attributes->type = fake.host_memory_shift ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
  attributes->devicePointer = static_cast<char*>(const_cast<void*>(pointer)) + fake.host_memory_shift.value_or(0);
  attributes->device = fake.current_device;
  return cudaSuccess;
}

cudaError_t __wrap_cudaOccupancyMaxActiveClusters(int* clusters, const void* /*kernel*/,
                                                  const cudaLaunchConfig_t* /*config*/) {
  *clusters = fake.holds_clusters ? 1024 : 0;
  return cudaSuccess;
}

cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** parameters) {
  const dim3 grid = config->gridDim;
  if (grid.x - 1 >= 2'147'483'647 || grid.y - 1 >= 65'535 || grid.z - 1 >= 65'535 || config->blockDim.x - 1 >= 1024 ||
      config->dynamicSmemBytes > 232'448)
    return cudaErrorInvalidConfiguration;
  testing::seen_launch seen{kernel, config->stream, {}};
  if (fake.keeps_words) std::memcpy(seen.first_words.data(), parameters[1], sizeof seen.first_words);
  if (fake.launch_status == cudaSuccess) fake.launches.at(fake.launch_count++) = seen;
  return fake.launch_status;
}
}
// NOLINTEND(bugprone-reserved-identifier)
