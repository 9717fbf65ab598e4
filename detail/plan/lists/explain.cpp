// The plan of an op on lists as text.
#include <algorithm>

#include "../../support/message.hpp"
#include "plan.hpp"

namespace weft::detail {
namespace {

std::string list_heading(const list_problem& work) {
  return text(work.whole.op, " of ", work.members, " members with ", work.elements, " elements\n");
}

/// Why a member that has elements is off the fast path, or nothing.
std::string miss_of_member(const list_problem& work, std::size_t member, int width) {
  const std::size_t lead = work.distinct[0];
  if (!is_dense_member(work, member)) {
    const bool has_vectors = (layout_words(work, member, width)[0] & has_vectors_bit) != 0;
    const operand first = work.member_of(lead, member);
    const auto* const other = std::ranges::find_if(work.distinct, [&](std::size_t place) {
      return !have_same_strides(first.own, *work.lists[place][member].own);
    });
    const std::size_t named = other == work.distinct.end() ? lead : *other;
    return text(work.name_of(named, member), " has shape ", first.own.shape, " and strides ",
                work.member_of(named, member).own.strides,
                named == lead ? "" : text(", but that of ", first, " has strides ", first.own.strides),
                has_vectors ? "" : ", so the member is taken element by element");
  }
  const operand first = work.member_of(lead, member);
  const std::uint64_t head = -address_of(first) % tuning::sector_bytes / static_cast<std::uint64_t>(first.element_size);
  for (const std::size_t place : work.distinct) {
    const operand one = work.member_of(place, member);
    const auto size = static_cast<std::size_t>(one.element_size);
    if (width == 1 ||
        (address_of(one) + head * size) % tuning::vector_alignment(static_cast<std::size_t>(width) * size) == 0)
      continue;
    return text(work.name_of(place, member), " is not aligned",
                place == lead ? " to the size of its elements" : text(" as that of ", first, " is"));
  }
  return "";
}

std::string misses_of_members(const list_problem& work, int width) {
  std::string first;
  std::size_t count = 0;
  for (std::size_t k = 0; k < work.members; ++k) {
    const std::string miss = elements_in(work.shape_of(k)) == 0 ? "" : miss_of_member(work, k, width);
    if (!miss.empty() && count++ == 0) first = miss;
  }
  if (count == 0) return "";
  return text("  off the fast path: ", first, count == 1 ? "" : text("; ", count, " members are off it in all"), "\n");
}

}  // namespace

std::string explain(const list_problem& work, const list_kernels& kernels, std::span<const list_launch> launches,
                    const group_plan* totals) {
  std::string result = list_heading(work);
  for (const list_launch& one : launches) {
    const dim3& grid = one.launch.grid;
    result +=
        text("  a launch for ", one.members, " members: grid ", dims{grid.x, grid.y, grid.z}, " of ", kernels.threads,
             " threads, in ", one.plan.tiles, " tiles with ", kernels.depth, " vectors of ", kernels.width,
             " a thread, and a directory of ", one.directory.size() * sizeof(std::uint64_t), " bytes\n");
  }
  if (totals != nullptr && totals->partials > 1) {
    result += text("  a last kernel merges ", totals->partials, " partial states, from ", totals->scratch_bytes,
                   " bytes of scratch\n");
  }
  return result + misses_of_members(work, kernels.width);
}

std::string explain_host(const list_problem& work) {
  return list_heading(work) + "  one loop for each member on the calling thread\n";
}

}  // namespace weft::detail
