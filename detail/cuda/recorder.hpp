// Takes an op's launches in the place of a stream, and keeps them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "launch.hpp"

namespace weft::detail {

/// Scratch memory while an op is recorded, at an address that no memory has. It is aligned as scratch memory is, and
/// alignment is all that a plan takes from an address.
inline constexpr std::uint64_t stand_in = std::uint64_t{1} << 60;

/// The arguments of `launch`.
struct recorded_launch {
  planned_launch planned;
  std::vector<std::byte> job;
  std::vector<std::uint64_t> origins;
};

/// While it lives, it takes every launch of the thread that made it.
class recorder {
 public:
  /// It takes this many launches whose blocks must run together, and refuses the later ones as a small GPU would.
  explicit recorder(std::size_t teams);
  recorder(const recorder&) = delete;
  recorder& operator=(const recorder&) = delete;
  ~recorder();

  /// This thread's, or null.
  static recorder* current();

  /// Returns whether it took the launch.
  bool take(const char* op, const planned_launch& planned, job_bytes job, std::span<const std::uint64_t> origins);

  [[nodiscard]] std::vector<recorded_launch> launches() && { return std::move(launches_); }

 private:
  std::size_t teams_left_;
  std::vector<recorded_launch> launches_;
};

}  // namespace weft::detail
