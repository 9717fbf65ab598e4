// Each member is a map or a reduction of its own.
#include "lists.hpp"

#include <cstring>
#include <new>

#include "loops.hpp"

namespace weft::detail {
namespace {

using member_operands = short_list<operand, max_operands>;

member_operands operands_of_member(const list_problem& work, std::size_t member) {
  member_operands operands;
  for (std::size_t i = 0; i < work.lists.size(); ++i) operands.push_back(work.member_of(i, member));
  return operands;
}

/// States that merge pairwise as a binary counter carries, so that the rounding error grows only with log n.
class state_stack {
 public:
  explicit state_stack(const reduce_code<host>& code)
      : code_(code),
        alignment_{code.state_alignment},
        states_(static_cast<std::byte*>(::operator new(levels* code.state_bytes, alignment_))) {}
  state_stack(const state_stack&) = delete;
  state_stack& operator=(const state_stack&) = delete;
  ~state_stack() { ::operator delete(states_, alignment_); }

  void push(const void* state) {
    std::memcpy(at(height_++), state, code_.state_bytes);
    for (std::size_t count = ++pushed_; count % 2 == 0; count /= 2) merge_top();
  }

  const void* total() {
    if (height_ == 0) code_.reset(code_.reducer, states_, 1);
    while (height_ > 1) merge_top();
    return states_;
  }

 private:
  static constexpr std::size_t levels = 64;

  [[nodiscard]] std::byte* at(std::size_t level) const { return states_ + level * code_.state_bytes; }
  void merge_top() {
    --height_;
    code_.merge(code_.reducer, at(height_ - 1), 1, at(height_));
  }

  const reduce_code<host>& code_;
  std::align_val_t alignment_;
  std::byte* states_;
  std::size_t height_ = 0;
  std::size_t pushed_ = 0;
};

}  // namespace

void map_lists_on_host(const list_problem& work, const map_code<host>& code) {
  for (std::size_t k = 0; k < work.members; ++k) {
    if (elements_in(work.shape_of(k)) == 0) continue;
    member_operands operands = operands_of_member(work, k);
    map_on_host(bind_map(work.whole.op, operands, work.whole.outputs, work.shape_of(k)), code);
  }
}

void reduce_lists_on_host(const list_problem& work, const reduce_code<host>& code) {
  // A member's state goes to the stack, where a reduction would finish it.
  state_stack states(code);
  state_stack* const target = &states;
  reduce_code<host> keeping = code;
  keeping.sink = static_cast<const void*>(&target);
  keeping.finish = [](const void* /*reducer*/, const void* state, std::int64_t /*elements*/, const void* sink,
                      const std::uint64_t* /*addresses*/) { (*static_cast<state_stack* const*>(sink))->push(state); };
  for (std::size_t k = 0; k < work.members; ++k) {
    if (elements_in(work.shape_of(k)) == 0) continue;
    member_operands operands = operands_of_member(work, k);
    reduce_on_host(bind_reduce(work.whole.op, operands, work.whole.outputs, all_axes, false), keeping);
  }
  short_list<std::uint64_t, max_operands> addresses;
  for (const operand& one : work.whole.operands.first(static_cast<std::size_t>(work.whole.outputs)))
    addresses.push_back(address_of(one));
  code.finish(code.reducer, states.total(), work.elements, code.sink, addresses.begin());
}

}  // namespace weft::detail
