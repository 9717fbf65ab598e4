// Checks a norm's arguments, apart from their memory, and lists their operands for the check on that.
#pragma once

#include <span>
#include <type_traits>
#include <weft/activation.hpp>
#include <weft/engine/core/operand.hpp>

#include "../checks/memory_checks.hpp"
#include "../support/short_list.hpp"

namespace weft::detail {

enum class need : bool { optional, required };

/// A view, and whether it is an output.
struct argument {
  const char* name;
  any_const_view view;
  bool written;

  argument(const char* called, const any_const_view& input) : name(called), view(input), written(false) {}
  argument(const char* called, const any_view& output) : name(called), view(output), written(true) {}
};

class argument_list {
 public:
  argument_list(const char* op, const any_const_view& input, std::int64_t least_rank, std::int64_t most_rank,
                double eps);

  /// It has the input's shape and dtype.
  void tensor(const argument& one, need wanted);
  /// Weights, statistics or their gradients. An output may replace an input of the same role.
  void parameter(const argument& one, const dims& shape, operand_role role, need wanted = need::optional);
  void pair(const argument& first, const argument& second, const dims& shape, operand_role role, need wanted);
  void check_activation(activation given, double negative_slope) const;
  /// Counts a negative one from the end.
  [[nodiscard]] std::int64_t channel_axis(std::int64_t given) const;

  [[nodiscard]] const char* op() const { return op_; }
  [[nodiscard]] std::span<const operand> operands() const { return operands_; }

  /// Checks the memory, and then has `run(request)` go as far as `aim` says. Returns the scratch bytes to provide.
  template <class On, class Run>
  std::size_t then(const On& on, purpose aim, const Run& run) const {  // NOLINT(modernize-use-nodiscard)
    if (aim != purpose::measure) check_memory(on, op_, operands_);
    if (aim == purpose::check) return 0;
    return scratch_to_provide(run(request{op_, aim == purpose::measure ? aim : purpose::run_checked}));
  }

 protected:
  void add(const argument& one, operand_role role);

 private:
  [[nodiscard]] bool is_given(const argument& one, need wanted) const;

  const char* op_;
  const any_const_view& input_;
  short_list<operand, 15> operands_;
};

}  // namespace weft::detail
