// What the harness needs of the place where the ops run. A program links either on_gpu.cu or on_host.cpp.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>

#include "harness.hpp"

namespace user_ops {

void with_element_type(weft::dtype type, const auto& body) {
  weft::dispatch<float, double, bf16, __half, std::int32_t, bool>(type, body);
}

/// Random numbers by a hash of the index, so that threads need no state.
struct random_sequence {
  unsigned seed;
  float low;
  float high;

  template <class T>
  [[nodiscard]] WEFT_HOST_DEVICE T at(i64 i) const {
    unsigned hash = static_cast<unsigned>(i + 1) * 2654435761U + seed * 40503U;
    hash = (hash ^ (hash >> 15)) * 2246822519U;
    hash = (hash ^ (hash >> 13)) * 3266489917U;
    const float value = low + static_cast<float>(hash >> 8) / (1 << 24) * (high - low);
    if constexpr (std::is_same_v<T, bool>) {
      return value >= 1;
    } else {
      return static_cast<T>(value);
    }
  }
};

/// In microseconds a call.
struct times {
  double floor;
  double weft;
};

/// Prepares `on`, and allocates the memory from which all tensors are cut. It lasts as long as the process.
std::span<std::byte> open_pool();

void fill(weft::dtype type, void* data, i64 count, const random_sequence& random);

/// Waits for the ops before it.
void copy_to_host(std::span<std::byte> to, const void* from);

/// Nothing on the host executor. It overwrites the pool.
std::optional<times> measure(const timed_case& timed);

}  // namespace user_ops
