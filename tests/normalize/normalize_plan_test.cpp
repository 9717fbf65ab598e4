// Walks the plans of the one-pass normalize on the host, as its kernels do, for GPUs large and small.
#include <algorithm>
#include <map>
#include <string>

#include "../../detail/plan/explain.hpp"
#include "../../detail/plan/normalize/options.hpp"
#include "../support/normalize_plans.hpp"
#include "../support/testing.hpp"

using namespace testing;
using namespace weft::detail;
using weft::dims;

namespace {

constexpr int state_bytes = 16;
constexpr int group_input_bytes = 16;
constexpr int coefficient_bytes = 12;

struct planned_normalize {
  std::optional<planned_slabs> slabs;
  std::string text;

  planned_normalize(const placement& place, const dims& axes, const machine& on,
                    const std::optional<dims>& total = {}) {
    const bound_normalize call(place, axes, total);
    const resident_kernels kernels{half_width,
                                   1,
                                   state_bytes,
                                   group_input_bytes,
                                   coefficient_bytes,
                                   1024,
                                   on.architecture,
                                   total ? cell_size : 0,
                                   0,
                                   !total};
    slabs = plan_slabs(call.work, call.counts, kernels, on.facts, false);
    text = slabs ? explain(call.work, slabs->plan) : explain_two_passes(call.work);
  }
};

/// For each element of the output, its address with that of its group, and with that of its total.
struct slab_walker {
  const planned_slabs& slabs;
  const resident_plan& plan = slabs.plan;
  addresses total_of = slabs.merging ? totals_of_cells(*slabs.merging) : addresses{};
  address_pairs groups{}, totals{};

  void walk_thread(int slab, int member, const resident_share& share) {
    const int across = plan.crosswise ? half_width : 1;
    const int column = slab * plan.slab_columns + share.slot * across;
    if (column >= plan.columns.size) return;
    const resident_operand& out = slabs.operands[bound_normalize::output];
    const std::uint64_t origin = out.at(plan.columns.at(column));
    const auto phase = static_cast<unsigned>(origin) / 2;
    const auto take = [&](const step_index& place, int elements) {
      const std::uint64_t address = out.at(origin, place);
      if (address % (2UL * elements) != 0) FAIL("a vector is misaligned");
      for (int j = 0; j < elements; ++j) {
        const int group = slab * plan.slab_groups + plan.group_of(share.slot * across + j % across);
        groups.emplace_back(address + 2UL * j, slabs.operands[bound_normalize::group].at(plan.groups.at(group)));
        const int cell = plan.crosswise ? member * plan.columns.size + column + j
                                        : column * plan.column_cells + (share.lane >> plan.cell_bits);
        if (slabs.merging) totals.emplace_back(address + 2UL * j, total_of.at(cell));
      }
    };
    for (int i = 0; i < share.vectors; ++i)
      take(plan.vector_at(share.first + i * plan.stride, half_width / across, phase), half_width);
    const fringe_share fringe = plan.fringe_of(share.lane);
    for (int number = fringe.first; plan.fringe > 0 && number < fringe.end; number += plan.stride)
      take(plan.fringe_at(number, phase), 1);
  }

  void walk_grid() {
    for (int block = 0; block < static_cast<int>(plan.launch.grid.x); ++block) {
      const int member = block % plan.team.value;
      for (int thread = 0; thread < static_cast<int>(plan.launch.block.x); ++thread) {
        for (int slab = block / plan.team.value; slab < plan.slabs; slab += plan.teams)
          walk_thread(slab, member, plan.share_of(plan.crosswise, member, thread));
      }
    }
  }
};

void check_fits(const resident_plan& plan, const machine& on) {
  const std::int64_t blocks = plan.launch.grid.x;
  const std::int64_t threads = plan.launch.block.x;
  CHECK(blocks <= on.facts.grid.x);
  CHECK(plan.shared_bytes <= on.facts.shared_bytes_per_block);
  CHECK(plan.slab_groups * plan.mergers <= threads);
  CHECK(plan.owned_groups * plan.team_mergers <= threads);
  CHECK(plan.owned_groups * plan.team.value >= plan.slab_groups);
  CHECK((plan.kept == plan.batches || plan.kept > tuning::resident_ahead));
  CHECK(plan.in_attic <= std::min(plan.batches - plan.kept, tuning::attic_batches(1)));
  CHECK((plan.in_attic == 0 || (plan.crosswise && threads <= tuning::attic_threads)));
  CHECK((plan.joined_by != teamwork::cluster || on.architecture >= 90));
  if (plan.joined_by != teamwork::grid) return;
  const std::int64_t sharing = (blocks + on.facts.multiprocessors - 1) / on.facts.multiprocessors;
  CHECK(sharing * (plan.shared_bytes + 1024) <= on.facts.shared_bytes_per_sm);
  CHECK(sharing * threads <= (plan.in_attic > 0 ? 256 : (plan.crosswise ? 512 : 1024)));
}

/// Each array in shared memory ends before the next begins, and the last letter lies within the scratch memory.
void check_memory(const resident_plan& plan) {
  const std::int64_t warps = plan.launch.block.x / tuning::warp;
  const int ring_rows = std::min(plan.vectors, plan.kept * tuning::resident_depth(1));
  CHECK(plan.warp_bytes >= ring_rows * tuning::warp * tuning::vector_bytes);
  if (plan.crosswise) CHECK(plan.warp_bytes >= tuning::warp * half_width * place_bytes(state_bytes));
  CHECK(warps * plan.warp_bytes <= plan.warp_states_offset);
  CHECK(plan.warp_states_offset + warps * state_bytes <= plan.seat_notes_offset);
  const int block_states = plan.joined_by == teamwork::cluster ? plan.slab_groups : 0;
  CHECK(plan.block_states_offset + block_states * state_bytes <= plan.group_inputs_offset);
  CHECK(plan.group_inputs_offset + plan.owned_groups * group_input_bytes <= plan.coefficients_offset);
  const int last = plan.slab_groups - 1;
  const int last_place = plan.crosswise ? last + last / half_width : last;
  CHECK(plan.coefficients_offset + (last_place + 1) * coefficient_bytes <= plan.shared_bytes);
  if (plan.joined_by != teamwork::grid) return;
  CHECK(plan.seat_notes_offset + sizeof(seat_notes) <= plan.block_states_offset);
  CHECK(sizeof(unsigned) * plan.teams * plan.seat_words() <= plan.mailboxes);
  const std::int64_t words =
      letter_words(coefficient_bytes) + plan.state_places() * plan.team.value * letter_words(state_bytes);
  CHECK(plan.mailboxes + words * plan.teams * plan.slab_groups * sizeof(std::uint64_t) <= plan.scratch_bytes);
}

}  // namespace

HOST_TEST("a one-pass plan fits its GPU, and takes each element once, aligned, and with its own group") {
  generator random(31);
  std::string plans;
  for (int round = 0; round < 1200; ++round) {
    const bool image = round % 2 == 0;
    const std::int64_t side = pick(random, 1, 30);
    const dims shape = image ? dims{pick(random, 1, 24), pick(random, 1, 12) * (round % 3 == 0 ? 1 : 8), side, side}
                             : random_shape(random, 1, 200'000);
    const dims axes = image ? dims{0, 2, 3} : random_axes(random, shape.size());
    placement place = round % 4 == 0 ? channels_last(shape) : row_major(shape);
    if (round % 4 == 1) place = random_placement(random, shape);
    const machine& on = any_machine(random);
    const planned_normalize one(place, axes, on);
    plans += one.text;
    if (!one.slabs) continue;
    INFO(one.text, shown(place.strides));
    check_fits(one.slabs->plan, on);
    check_memory(one.slabs->plan);
    slab_walker walker{*one.slabs};
    walker.walk_grid();
    check_walk(walker.groups, shape, place, row_major(reduced_shape(shape, axes)));
  }
  for (const char* const words : {"with a fringe", "in columns", "part of a block", "a cluster", "meet once",
                                  "meet twice", "read again", "two passes"}) {
    INFO(std::string(words));
    CHECK(plans.find(words) != std::string::npos);
  }
}

HOST_TEST("group norm's elements each reach the total of their channel, in one pass in either layout") {
  generator random(32);
  std::string plans;
  for (int round = 0; round < 200; ++round) {
    const dims shape{pick(random, 1, 5), 4 * pick(random, 1, 3), pick(random, 1, 30),
                     round % 4 == 1 ? pick(random, 15, 200) : 8 * pick(random, 1, 20)};
    const std::int64_t channels = shape[1] * shape[2];
    placement place = row_major(shape);
    if (round % 2 == 0) place.strides = {channels * shape[3], shape[2], 1, channels};
    const dims total{shape[1], shape[2], 1};
    const machine& on = any_machine(random);
    const planned_normalize one(place, {2, 3}, on, total);
    plans += one.text;
    if (!one.slabs) continue;
    INFO(one.text, shown(place.strides));
    check_fits(one.slabs->plan, on);
    slab_walker walker{*one.slabs};
    walker.walk_grid();
    check_walk(walker.groups, shape, place, row_major(reduced_shape(shape, {2, 3})));
    check_walk(walker.totals, shape, place, row_major(total));
  }
  CHECK(plans.find("threads of their own") != std::string::npos);
  CHECK(plans.find("in columns") != std::string::npos);
}

HOST_TEST("the planner, which skips hopeless teams, picks what a search of all of them would") {
  const auto best_of_all = [](std::span<const plan_option> options) -> const plan_option* {
    const auto time = [](const plan_option& one) { return estimated_time(one.sizes, one.limits, one.teams, {}).whole; };
    const auto best = std::ranges::min_element(options, {}, time);
    return best != options.end() && time(*best) < estimated_two_pass_time(best->sizes, best->limits, {}) ? &*best
                                                                                                         : nullptr;
  };
  generator random(33);
  for (int round = 0; round < 400; ++round) {
    const std::int64_t side = pick(random, 4, 112);
    const dims shape{pick(random, 1, 128), 8 * pick(random, 1, 128), side, side};
    const placement place = round % 2 == 0 ? channels_last(shape) : row_major(shape);
    const machine& on = any_machine(random);
    const planned_normalize picked(place, {0, 2, 3}, on);
    const plan_override searching(best_of_all);
    CHECK(picked.text == planned_normalize(place, {0, 2, 3}, on).text);
  }
}

HOST_TEST("a large batch norm takes one pass and little scratch in both layouts, with planes of any size") {
  for (const std::int64_t side : {7, 13, 14, 55, 56}) {
    const dims shape{96, 448, side, side};
    for (const placement& place : {row_major(shape), channels_last(shape)}) {
      const planned_normalize one(place, {0, 2, 3}, machine_of(90, 132, 233'472));
      INFO(one.text);
      CHECK((one.slabs && one.slabs->plan.scratch_bytes < 4'000'000));
    }
  }
}
