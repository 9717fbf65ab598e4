// A launch as data, which can be kept and run again on other memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>
#include <weft/engine/plan/calls.hpp>

namespace weft::detail {

struct launch_request {
  const void* kernel;
  launch_config config{};
  std::size_t shared_bytes = 0;
  /// Set if blocks must run together, in clusters of this size.
  std::optional<unsigned> cluster_size{};
};

/// A word of a plan that is an address. It holds the distance from one of the launch's origins.
struct named_address {
  std::size_t word;
  std::size_t origin;
};

/// The 32 KiB of parameters that CUDA allows a kernel.
inline constexpr std::size_t max_plan_words = 4096;

struct planned_launch {
  launch_request request;
  std::vector<std::uint64_t> words{};  ///< the kernel's second parameter
  std::vector<named_address> addresses{};
};

/// The one function that launches. It returns false, having launched nothing, if the stream's share of the GPU cannot
/// hold blocks that must run together.
bool launch(const gpu& on, const char* op, const planned_launch& planned, job_bytes job,
            std::span<const std::uint64_t> origins);

/// How many clusters of such a launch the current device runs at once.
int clusters_at_once(const char* op, const launch_request& request);

}  // namespace weft::detail
