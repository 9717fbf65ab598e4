// Members are screened on a few words each. `check_memory` then judges any that look wrong, and words the error.
#include "list_memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <type_traits>
#include <vector>

#include "../support/message.hpp"
#include "clashes.hpp"
#include "memory_checks.hpp"
#include "reach.hpp"
#include "shapes.hpp"

namespace weft::detail {
namespace {

struct member_place {
  std::size_t place;  ///< of the operand
  std::size_t member;
};

/// Returns false if the view is null or misaligned, or overflows the address space. It fills `bytes` in where they are
/// kept, since copying what was just stored would take most of a member's time.
bool find_sound_region(const operand& type, const member_view& one, region& bytes) {
  const auto address = reinterpret_cast<std::uint64_t>(one.data);
  std::int64_t below = 0;  // A view's offsets never overflow.
  std::int64_t across = 0;
  for (std::int64_t axis = 0; axis < one.own->shape.size(); ++axis) {
    const std::int64_t reach = (one.own->shape[axis] - 1) * one.own->strides[axis];
    below -= std::min<std::int64_t>(reach, 0);
    across += std::abs(reach);
  }
  const __int128_t span = __int128_t{across} * type.element_size + type.element_size;
  const __int128_t lowest = address - __int128_t{below} * type.element_size;
  bytes = {static_cast<std::uint64_t>(lowest), static_cast<std::int64_t>(span), type.element_size, one.own};
  return address != 0 && (address & static_cast<std::uint64_t>(type.alignment - 1)) == 0 && span <= max_span_bytes &&
         lowest >= 0 && (lowest + span) >> 64 == 0;
}

template <class On>
class list_checker {
 public:
  list_checker(const On& on, const list_problem& work) : on_(on), work_(work) {
    claims_.reserve(work.members * work.distinct.size() + work.lists.size());
    claimants_.reserve(claims_.capacity());
  }

  template <class Reach>
  void check(Reach& reach) {
    claim_views();
    for (const std::size_t place : work_.distinct) claim_members(place);
    // In this order the members of one allocation follow each other, and one query serves them all.
    std::vector<claimed_range> ranges = in_address_order(claims_);
    for (const claimed_range& one : ranges) {
      if (reach.out_of_reach(one.start) || reach.out_of_reach(one.end - 1) || meets_scratch(one))
        judge({claimants_[one.number]});
    }
    if (const std::optional<clash> found = find_clash(claims_, ranges)) {
      const member_place written = claimants_[found->written];
      const member_place other = claimants_[found->other];
      judge({written, other});
      fail(error_code::overlap, work_.whole.op, "too many members interleave for all to be shown apart, among them ",
           work_.name_of(written.place, written.member), " and ", work_.name_of(other.place, other.member));
    }
  }

 private:
  /// Those that are no lists. This also checks the scratch memory itself.
  void claim_views() {
    short_list<operand, max_operands> views;
    for (std::size_t i = 0; i < work_.lists.size(); ++i) {
      const operand& one = work_.whole.operands[i];
      if (work_.lists[i].exists() || !one.in_memory()) continue;
      views.push_back(one);
      claims_.push_back({{address_of(one), one.element_size, one.element_size, &one.own}, one.written});
      claimants_.push_back({i, 0});
    }
    check_memory(on_, work_.whole.op, views);
  }

  void claim_members(std::size_t place) {
    const operand& type = work_.whole.operands[place];
    for (std::size_t k = 0; k < work_.members; ++k) {
      const member_view one = work_.lists[place][k];
      if (elements_in(one.own->shape) == 0) continue;
      claim& made = claims_.emplace_back();
      made.written = type.written;
      if (!find_sound_region(type, one, made.bytes) || (type.written && find_self_overlap(made.bytes) != overlap::none))
        judge({{place, k}});
      if (!type.written && is_replaced(type, one, k)) {
        claims_.pop_back();  // The output's claim stands for both.
      } else {
        claimants_.emplace_back() = {place, k};
      }
    }
  }

  /// Whether a member of an input is exactly the same member of an output.
  [[nodiscard]] bool is_replaced(const operand& type, const member_view& one, std::size_t member) const {
    for (std::size_t i = 0; i < static_cast<std::size_t>(work_.whole.outputs); ++i) {
      if (work_.lists[i].exists() && work_.whole.operands[i].element_size == type.element_size &&
          are_same_view(work_.lists[i][member], one))
        return true;
    }
    return false;
  }

  [[nodiscard]] bool meets_scratch([[maybe_unused]] const claimed_range& one) const {
    if constexpr (std::is_same_v<On, gpu>) {
      const gpu_options& options = options_of(on_);
      const auto start = reinterpret_cast<std::uint64_t>(options.scratch);
      return start < one.end && one.start < start + options.scratch_bytes;
    } else {
      return false;
    }
  }

  /// Throws if one or two members are at fault.
  void judge(std::initializer_list<member_place> suspects) const {
    std::string names[2];
    short_list<operand, 2> operands;
    for (const auto [place, member] : suspects) {
      operand one = work_.member_of(place, member);
      names[operands.size()] = work_.name_of(place, member);
      one.name = names[operands.size()].c_str();
      one.number = -1;
      if (!one.written) one.role = operand_role::parameter;  // No output may replace it.
      operands.push_back(one);
    }
    check_memory(on_, work_.whole.op, operands);
  }

  const On& on_;
  const list_problem& work_;
  std::vector<claim> claims_;
  std::vector<member_place> claimants_;
};

}  // namespace

void check_list_memory(const host& on, const list_problem& work) {
  host_reach reach;
  list_checker(on, work).check(reach);
}

void check_list_memory(const gpu& on, const list_problem& work) {
  gpu_reach reach(on, work.whole.op);
  list_checker(on, work).check(reach);
}

}  // namespace weft::detail
