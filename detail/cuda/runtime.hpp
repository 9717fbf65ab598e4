// What weft asks of CUDA besides launches: the facts of a device and of a kernel, and scratch memory.
#pragma once

#include <cstddef>
#include <weft/engine/core/operand.hpp>
#include <weft/executor.hpp>

namespace weft::detail {

/// What planning and checking need to know of a GPU. Tests fill one in for a GPU that they do not have.
struct device_facts {
  int ordinal = 0;
  int multiprocessors = 0;
  int threads_per_sm = 0;
  int registers_per_sm = 0;
  int shared_bytes_per_sm = 0;
  int shared_bytes_per_block = 0;  ///< with the opt-in
  int l2_bytes = 0;
  grid_limits grid{};
  bool reads_pageable_memory = false;
  bool has_memory_pools = false;
  double bytes_per_ns = 0;  ///< the memory's peak
};

struct kernel_facts {
  int architecture = 0;  ///< that its code was written for, such as 90. It may be older than the device.
  int registers = 0;     ///< of each thread
  int static_shared_bytes = 0;
};

/// The smaller of each limit. One below 1 is an error.
grid_limits narrowed(const char* op, const grid_limits& limits, const grid_limits& ceiling);

/// No GPU is an error.
int current_device(const char* op);

/// The facts of the current device, with the grid narrowed to the executor's limits. No GPU is an error.
device_facts facts_for(const gpu& on, const char* op);

/// The facts of a kernel on the current device.
const kernel_facts& facts_for(const void* kernel, const char* op);

/// Uninitialized memory for the kernels that one op enqueues while this object lives.
class scratch {
 public:
  scratch(const gpu& on, const char* op, std::size_t bytes);
  scratch(const host& on, const char* op, std::size_t bytes);
  scratch(const scratch&) = delete;
  scratch& operator=(const scratch&) = delete;
  ~scratch();

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(memory_); }

 private:
  void* memory_ = nullptr;
  void (*release_)(void* memory) = nullptr;
  cudaStream_t pool_stream_ = nullptr;  ///< set if the memory goes back to weft's pool
};

}  // namespace weft::detail
