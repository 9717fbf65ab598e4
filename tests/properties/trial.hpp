// One random case of an op: its tensors, what each must hold afterwards, and the call.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <weft/engine/core/operand.hpp>

#include "../support/tensor.hpp"

namespace testing {

using weft::dims;
using weft::dtype;
using weft::detail::purpose;

/// Multiples of `step` from `low` to `high` times it.
struct value_grid {
  std::int64_t low, high;
  double step = 1;
};

/// Every float dtype holds these exactly.
inline constexpr value_grid eighths{-32, 32, 0.125};

struct known_tensor {
  weft::any_view view;  ///< may be absent
  values data;          ///< for each position of its shape, in row-major order
};

/// A result may be off by a few dozen roundings of its `scale`, the sum of its terms' magnitudes, and is then rounded
/// to its dtype. With no scales it is exact up to that last rounding.
struct expectation {
  values results;
  values scales{};
};

class trial {
 public:
  /// The seed picks the op too.
  trial(std::uint64_t seed, bool on_gpu);

  std::int64_t number(std::int64_t low, std::int64_t high) { return pick(random, low, high); }
  bool one_in(std::int64_t n) { return number(1, n) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[number(0, std::ssize(choices) - 1)];
  }

  /// The op's shape, which is seldom empty. Most tensors of that shape share one layout.
  dims choose_shape(std::int64_t least_rank, std::int64_t most_rank = weft::max_rank, bool may_be_empty = true);

  /// It may have zero strides.
  known_tensor input(const char* name, dtype type, const dims& shape, const value_grid& grid = eighths);
  known_tensor holding(const char* name, dtype type, const dims& shape, const values& data);
  /// It is sometimes `replaceable`, if that has its dtype and shape and no zero stride.
  weft::any_view output(const char* name, dtype type, const dims& shape, const expectation& expected,
                        const known_tensor& replaceable = {});
  /// For a tensor from `holding`.
  void expect(const known_tensor& updated, const expectation& expected);
  /// Row-major, and checked only for its guard bytes.
  weft::any_view workspace(dtype type, const dims& shape);

  /// `op(on, purpose)` runs, or returns its scratch bytes.
  template <class Op>
  void calls(const Op& op) {
    on_host_ = op;
    on_gpu_ = op;
  }

  void run();
  void check_results() const;
  void check_untouched() const;

  generator random;
  std::string description;
  bool is_one_call = true;
  bool is_double = false;  ///< whether it computes in fp64

 private:
  struct entry {
    const char* name;
    weft::any_view view;
    guarded_memory memory;
    expectation before, after;
    bool is_checked = true;
  };

  entry& add(const char* name, dtype type, const placement& place, const values& data);
  placement place_for(const dims& shape);
  void check(const entry& one, const expectation& expected) const;

  residence where_;
  placement common_;
  std::deque<entry> entries_;
  std::function<std::size_t(const weft::host&, purpose)> on_host_;
  std::function<std::size_t(const weft::gpu&, purpose)> on_gpu_;
};

/// Each sets up a case of one of its ops.
void any_map(trial& t);
void any_lookup(trial& t);
void any_reduction(trial& t);
void any_built_in_reducer(trial& t);
void any_list_op(trial& t);
void any_batch_norm(trial& t);
void any_sample_norm(trial& t);

/// A reduction's shape and axes, and the group of each element.
struct grouping {
  dims shape, axes, output_shape;
  std::vector<std::int64_t> group;
  std::size_t groups;
  double count;

  grouping(trial& t, bool may_be_empty);
  [[nodiscard]] expectation sums(const values& terms, double factor = 1) const;
};

/// The elements of `part`, repeated to fill `shape`.
values repeated(const known_tensor& part, const dims& shape);

}  // namespace testing
