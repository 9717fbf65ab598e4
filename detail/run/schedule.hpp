// The launches of one call, packed as their kernels take them, and free of the call's addresses.
#pragma once

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <span>
#include <vector>

#include "../checks/problem.hpp"
#include "../cuda/launch.hpp"

namespace weft::detail {

/// The origins of its launches are the operands' first elements, in order, and then the scratch memory.
struct schedule {
  std::vector<planned_launch> launches;
  std::size_t scratch_bytes = 0;

  /// Returns false if blocks that must run together cannot.
  bool enqueue(const gpu& on, const problem& work, job_bytes job, const void* scratch) const;
};

/// Adds a launch to a schedule. Its parts must come in the order of the members of the kernel's second parameter.
class launch_packer {
 public:
  launch_packer(schedule& into, const problem& work, const launch_request& request)
      : work_(work), packed_(into.launches.emplace_back(request)) {}

  /// The members at the offsets `in_scratch` are the start of the scratch memory.
  template <class Plan>
  launch_packer& add(const Plan& plan, std::initializer_list<std::size_t> in_scratch = {}) {
    const std::size_t first = append(plan);
    for (const std::size_t offset : in_scratch) name(first, offset, work_.operands.size());
    return *this;
  }

  /// The plans of the operands from number `first` on. The members at the offsets `addresses` are addresses in their
  /// operand, if that is in memory.
  template <class Plan>
  launch_packer& add_operands(std::span<const Plan> plans, std::size_t first,
                              std::initializer_list<std::size_t> addresses) {
    for (std::size_t i = 0; i < plans.size(); ++i) {
      const std::size_t word = append(plans[i]);
      if (!work_.operands[first + i].in_memory()) continue;
      for (const std::size_t offset : addresses) name(word, offset, first + i);
    }
    return *this;
  }

 private:
  template <class Part>
  std::size_t append(const Part& part) {
    static_assert(alignof(Part) == sizeof(std::uint64_t), "parts must follow each other without padding");
    const std::size_t first = packed_.words.size();
    packed_.words.resize(first + sizeof(Part) / sizeof(std::uint64_t));
    std::memcpy(&packed_.words[first], &part, sizeof(Part));
    return first;
  }

  void name(std::size_t first_word, std::size_t offset, std::size_t origin);

  const problem& work_;
  planned_launch& packed_;
};

}  // namespace weft::detail
