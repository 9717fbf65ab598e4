// A model makes the same few calls in every step, on new addresses. Between its other ops the host's caches are cold,
// and checking and binding a call take twice as long as its launch. So each thread keeps the launches.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <weft/executor.hpp>

#include "../../detail/support/short_list.hpp"
#include "torch/kernels.hpp"

namespace weft::python {

/// All that a call's checks and launches depend on, and apart from that where its arrays are. They must be memory of
/// the current GPU, and the kernels must get their addresses only as operands.
class call_outline {
 public:
  static constexpr std::size_t most_settings = 12, most_arrays = 20;

  struct stretch {
    std::uint64_t first, bytes;

    [[nodiscard]] bool holds(std::uint64_t address) const { return address - first < bytes; }
  };

  void add_setting(std::int64_t value) { words_.push_back(value); }
  void add_setting(double value) { words_.push_back(std::bit_cast<std::int64_t>(value)); }
  void add_array(const raw_array& array);
  /// A dense one, whose shape follows from what was added before it. A null one is absent.
  void add_bytes(const void* data, std::int64_t bytes);

  /// Whether all arrays have elements, and any two lie apart or begin together. Else more depends on the addresses.
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] std::string_view key() const {
    return {reinterpret_cast<const char*>(words_.begin()), words_.size() * sizeof(std::int64_t)};
  }
  [[nodiscard]] std::span<const stretch> stretches() const { return stretches_; }

 private:
  void add_stretch(const void* data, std::int64_t bytes);

  detail::short_list<std::int64_t, most_settings + most_arrays * (2 + 2 * max_rank)> words_;
  detail::short_list<stretch, most_arrays> stretches_;
  bool is_whole_ = true;
};

/// The op that a `call_outline` describes.
struct outlined_op {
  void (*enqueue)(const gpu& on, step what, const raw_norm& norm);
  step what;
  const raw_norm& norm;
};

/// Does what `op` would. If it has launches in clusters, it must be harmless to repeat those before them.
void run_or_replay(const gpu& on, const call_outline& outline, const outlined_op& op);

}  // namespace weft::python
