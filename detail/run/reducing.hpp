// A map with totals, as passes: one for each set of axes along which they reduce.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "parts.hpp"

namespace weft::detail {

// The operands of `work` are the outputs of elements, the inputs, and then the totals' views.

class reducing_schedule {
 public:
  /// It loads every kernel. If `explanation` is set, it adds the plans there.
  reducing_schedule(const gpu& on, const problem& work, const reducing_code<gpu>& code,
                    std::string* explanation = nullptr);

  /// The passes take turns with it.
  [[nodiscard]] std::size_t scratch_bytes() const { return scratch_bytes_; }

  void enqueue(const gpu& on, const problem& work, const void* scratch) const;

 private:
  const reducing_code<gpu>& code_;
  std::vector<shared_schedule> passes_;
  std::size_t scratch_bytes_ = 0;
};

void reducing_map_on_host(const problem& work, const reducing_code<host>& code);

}  // namespace weft::detail
