// The planners' working material: lists of axes, and the index spaces and stride maps made from them.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <weft/engine/plan/indexing.hpp>

#include "../checks/problem.hpp"
#include "../support/short_list.hpp"
#include "../support/tuning.hpp"

namespace weft::detail {

/// For n >= 0 and d > 0. Most divisors are powers of two, and a division is a large part of a small op's planning.
constexpr std::int64_t floor_div(std::int64_t n, std::int64_t d) {
  return (d & (d - 1)) == 0 ? n >> std::countr_zero(static_cast<std::uint64_t>(d)) : n / d;
}

constexpr std::int64_t ceil_div(std::int64_t n, std::int64_t d) { return n == 0 ? 0 : floor_div(n - 1, d) + 1; }

/// `extent` steps, each `scale` positions along axis `source` of the problem.
struct loop_axis {
  std::int64_t extent;
  std::int64_t source;
  std::int64_t scale;

  /// In elements.
  [[nodiscard]] std::int64_t stride(const operand& of) const { return of.strides[source] * scale; }
};

/// Nested axes, innermost first.
struct axis_list : short_list<loop_axis> {
  [[nodiscard]] std::int64_t elements() const {
    std::int64_t count = 1;
    for (const loop_axis& axis : *this) count *= axis.extent;
    return count;
  }
};

/// The reduced or the kept axes of `work`, without those of extent 1, in the order in which `lead` lies in memory.
/// Those along which it is broadcast come last. If one is empty, the list is one axis of no extent and no stride.
axis_list axes_in_memory_order(const problem& work, bool reduced, const operand& lead);

/// Joins each axis to the one inside it, where it continues that one in every operand.
axis_list merged(const problem& work, const axis_list& axes);

/// The bytes that an operand has in memory, counting a broadcast element once.
double bytes_of(const problem& work, const operand& of);

/// The one with the most bytes, whose layout decides a plan.
const operand& largest_of(const problem& work, std::span<const operand> candidates);

/// Whether taking `axes` in their order breaks a view into shorter runs than its own order would, and so short that
/// memory is slow. A view that stays in the first-level cache never does.
bool is_scattered(const problem& work, const axis_list& axes, const operand& of);

divisor divisor_of(std::int64_t value);
small_divisor small_divisor_of(std::int64_t value);
index_space space_of(const axis_list& axes);

/// For an operand with these strides along `axes`, in bytes.
stride_map map_of(const axis_list& axes, const std::array<std::uint64_t, max_rank>& strides);
stride_map map_of(const axis_list& axes, const operand& of);

/// Batches of `depth` vectors of `width`. Their rows have `threads` vectors or more if they can, and else `adjacent`,
/// so that adjacent threads read adjacent memory. Rows that are steps of the outermost axis have a multiple of
/// `period`.
banding banding_of(const axis_list& axes, int width, int depth, int threads, int adjacent, std::int64_t period = 1);

/// Where a stride map has taken an operand after one pitch.
inline std::uint64_t advance_of(const index_space& space, const stride_map& map, const banding& bands) {
  return locate(space, map, 0, bands.pitch);
}

/// How to get `width` elements at a multiple of `width` in `space`. `elsewhere` is the bitwise or of the operand's
/// address and of whatever else is added to it.
access access_for(const operand& of, int width, const index_space& space, const stride_map& map,
                  std::uint64_t elsewhere);

/// The bitwise or of the amounts that a map can add to an address.
std::uint64_t offset_bits(const stride_map& map);

}  // namespace weft::detail
