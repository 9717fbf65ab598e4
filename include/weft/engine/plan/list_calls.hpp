// Where the templates of an op on lists stop, as those of the others do in `calls.hpp`.
#pragma once

#include <cstddef>
#include <span>
#include <weft/engine/plan/calls.hpp>
#include <weft/engine/values/view_lists.hpp>

namespace weft::detail {

/// What the planner knows of the two kernels, which differ only in the room that they have for a directory.
struct list_kernels {
  int threads = 0;
  int width = 1;
  int depth = 1;
  int long_words = 0;
  int state_bytes = 0;  ///< of a reduction
  int registers = 0;    ///< read from the loaded kernels
};

struct list_code {
  list_kernels kernels;
  const void* with_short_directory = nullptr;
  const void* with_long_directory = nullptr;
  const void* partials = nullptr;  ///< of a reduction. It takes only the start of the job
  job_bytes job;
};

/// The outputs and then the inputs, with a place in `lists` for each.
struct list_call {
  std::span<operand> operands;
  std::span<const erased_list> lists;
  int outputs;
};

void perform_list_map(const gpu& on, const request& wanted, const list_call& call, const list_code& code);
void perform_list_map(const host& on, const request& wanted, const list_call& call, const map_code<host>& code);

/// `needs_elements` says that the reducer has no result over nothing.
std::size_t perform_list_reduce(const gpu& on, const request& wanted, const list_call& call, const axes& reduced,
                                bool needs_elements, const list_code& code);
std::size_t perform_list_reduce(const host& on, const request& wanted, const list_call& call, const axes& reduced,
                                bool needs_elements, const reduce_code<host>& code);

}  // namespace weft::detail
