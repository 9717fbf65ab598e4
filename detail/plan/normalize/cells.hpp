// Plans how the cells of a one-pass normalize are merged into its totals.
#pragma once

#include <optional>
#include <vector>
#include <weft/engine/plan/cells_plan.hpp>

#include "../../cuda/runtime.hpp"
#include "../axes.hpp"

namespace weft::detail {

struct cell_merging {
  cells_plan plan;
  std::vector<operand_plan> outputs;  ///< for the totals' views
  launch_config launch;
  std::size_t bytes;  ///< of the cells
};

/// The totals of a normalize, as its planners see them.
class normalize_totals {
 public:
  normalize_totals(const problem& work, const normalize_counts& counts, int cell_bytes);

  /// Whether any is present.
  [[nodiscard]] bool exist() const { return exist_; }
  /// Whether they reduce along the same axes, as one pass needs.
  [[nodiscard]] bool agree() const { return agree_; }
  [[nodiscard]] bool vary_along(const loop_axis& axis) const {
    return exist_ && axis.scale != 0 && ((reduced_ >> axis.source) & 1U) == 0;
  }

  /// An axis of the cells that is none of the op's: the parts of a sum.
  static loop_axis parts(std::int64_t count) { return {count, 0, 0}; }

  /// Whether dense cells with these axes cost less than a second pass would.
  [[nodiscard]] bool afford(const axis_list& cells) const;
  [[nodiscard]] double most_bytes() const { return most_bytes_; }
  [[nodiscard]] cell_merging merging(const axis_list& cells, const device_facts& device) const;

 private:
  const problem& work_;
  operand_span views_;
  std::int64_t cell_bytes_;
  double most_bytes_ = 0;  ///< of the cells
  unsigned reduced_ = 0;
  bool exist_ = false;
  bool agree_ = true;
};

}  // namespace weft::detail
