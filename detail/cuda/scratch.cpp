// Scratch memory: the caller's, an adapter's, or from a stream-ordered pool of weft's own.
#include <cstdint>
#include <memory>
#include <new>

#include "../support/tuning.hpp"
#include "once_per.hpp"
#include "relaxed_capture.hpp"
#include "runtime.hpp"
#include "status.hpp"

namespace weft::detail {
namespace {

/// The device's default pool belongs to the application, so its settings are not weft's to change.
cudaMemPool_t make_pool(int ordinal, const char* op) {
  const char* const doing = "making a memory pool";
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, ordinal};
  cudaMemPool_t pool = nullptr;
  check_cuda(cudaMemPoolCreate(&pool, &properties), op, doing);
  std::uint64_t threshold = tuning::pool_keeps_bytes;
  check_cuda(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold), op, doing);
  int one_stream_may_wait_for_another = 0;
  check_cuda(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &one_stream_may_wait_for_another),
             op, doing);
  return pool;
}

void* allocate_from_pool(const gpu& on, const char* op, std::size_t bytes) {
  static once_per<int, cudaMemPool_t> pools;
  const device_facts device = facts_for(on, op);
  if (!device.has_memory_pools) {
    fail(error_code::scratch_too_small, op, "this GPU has no stream-ordered allocator; pass ",
         scratch_to_provide(bytes), " bytes through with_scratch");
  }
  const relaxed_capture relaxed;
  cudaMemPool_t pool = pools.get(device.ordinal, [&] { return make_pool(device.ordinal, op); });
  void* memory = nullptr;
  check_cuda(cudaMallocFromPoolAsync(&memory, bytes, pool, on.stream()), op, "allocating scratch memory");
  return memory;
}

}  // namespace

scratch::scratch(const gpu& on, const char* op, std::size_t bytes) {
  if (bytes == 0) return;
  const gpu_options& options = options_of(on);
  if (options.has_scratch) {
    // The slack is required even where the address needs none, so that a short buffer fails wherever it lies.
    if (options.scratch_bytes < scratch_to_provide(bytes)) {
      fail(error_code::scratch_too_small, op, "scratch has ", options.scratch_bytes, " bytes, but this call needs ",
           scratch_to_provide(bytes));
    }
    memory_ = options.scratch;
    std::size_t space = options.scratch_bytes;
    std::align(scratch_alignment, bytes, memory_, space);
  } else if (options.allocator.allocate != nullptr) {
    memory_ = options.allocator.allocate(bytes, on.stream());
    release_ = options.allocator.release;
  } else {
    memory_ = allocate_from_pool(on, op, bytes);
    pool_stream_ = on.stream();
  }
}

scratch::scratch(const host& /*on*/, const char* /*op*/, std::size_t bytes) {
  if (bytes == 0) return;
  memory_ = ::operator new(bytes, std::align_val_t{scratch_alignment});
  release_ = [](void* memory) { ::operator delete(memory, std::align_val_t{scratch_alignment}); };
}

scratch::~scratch() {
  if (release_ != nullptr) release_(memory_);
  if (pool_stream_ != nullptr) {
    const relaxed_capture relaxed;
    (void)cudaFreeAsync(memory_, pool_stream_);  // It fails only if the stream has, which its next user will see.
  }
}

}  // namespace weft::detail
