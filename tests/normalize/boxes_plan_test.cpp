// Walks plans for boxes on the host, as the kernel does, through a shared memory that holds addresses.
#include <algorithm>
#include <cmath>

#include "../../detail/plan/explain.hpp"
#include "../support/normalize_plans.hpp"

using namespace testing;
using namespace weft::detail;
using weft::dims;

namespace {

constexpr int state_bytes = 12, coefficient_bytes = 8;
constexpr std::size_t group = 0, output = 1, input = 2;

struct box_walker {
  const planned_boxes& boxes;
  std::uint64_t input_end;
  const boxes_plan& plan = boxes.plan;
  unsigned threads = boxes.launch.config.block.x;
  addresses total_of = boxes.merging ? totals_of_cells(*boxes.merging) : addresses{};
  addresses shared = addresses(boxes.launch.shared_bytes / 2);
  address_pairs summed{}, applied{}, totals{}, stored{};

  [[nodiscard]] std::uint64_t& at(unsigned place) {
    if (place >= plan.parts_offset) FAIL("an operand leaves its part of shared memory");
    return shared.at(place / 2);
  }

  /// Calls `move(global, shared)` for each element that is copied.
  void copy(std::size_t operand, const box_place& place, const auto& move) const {
    const box_window window(boxes.operands[operand], place, 0);
    for (unsigned thread = 0; thread < threads; ++thread) {
      window.for_items(thread, threads, [&](run_place run, int left) {
        for (; left > 0; --left, window.step(run)) {
          const run_chunk one = window.chunk_at(run);
          if (window.copy() == box_copy::elements) move(run.global, run.shared);
          if (window.copy() == box_copy::elements || (operand == output ? !one.is_whole() : one.end <= 0)) continue;
          if (run.global % tuning::vector_bytes != run.shared % tuning::vector_bytes) FAIL("a chunk is misaligned");
          for (int i = 0; i < tuning::vector_bytes; i += 2) move(i < one.end ? one.global + i : 0, one.shared + i);
        }
      });
      if (operand == output && window.copy() == box_copy::ragged) window.for_ends<2>(thread, threads, move);
    }
  }

  void walk(int which, const box_place& place, const auto& take) const {
    const box_walk& over = plan.walks[which];
    for (unsigned number = 0; number < over.items(); ++number) {
      const box_item item = over.item_at(number, over.digits.ends(place.edges));
      CHECK(item.steps <= tuning::tile_batch);
      box_point point = item.start;
      for (int step = 0; step < item.steps; ++step, point.third += over.pieces)
        take(point, box_point{point.first, point.second, item.far});
    }
  }

  void walk_box(unsigned box, unsigned member) {
    const box_place place = plan.place_of(box, member);
    const auto place_of = [&](std::size_t operand, int which, const box_point& point) {
      const box_operand& one = boxes.operands[operand];
      return one.shared_origin(one.at(place)) + point.times(one.walks[which]);
    };
    const auto group_at = [&](std::uint64_t number) {
      return boxes.operands[group].at({place.box, 0, 0}) + number * boxes.operands[group].walks[0].first;
    };
    copy(input, place, [&](std::uint64_t global, unsigned to) {
      if (global >= input_end) FAIL("a chunk is read beyond the view");
      at(to) = global;
    });
    walk(0, place, [&](const box_point& point, const box_point& item) {
      const unsigned part = item.times(plan.part_strides);
      if (plan.parts_offset + (part + 1) * place_bytes(state_bytes) > plan.block_states_offset)
        FAIL("no room for a state");
      summed.emplace_back(at(place_of(input, 0, point)), group_at(part / plan.parts));
    });
    walk(1, place, [&](const box_point& point, const box_point& item) {
      const std::uint64_t element = at(place_of(input, 1, point));
      at(place_of(output, 1, point)) = element;
      applied.emplace_back(element, group_at(point.times(plan.group_strides)));
      if (!boxes.merging) return;
      const box_place of_cells{plan.gathers_cells ? short_index{box % plan.teams, 0, 0} : place.box, member, 0};
      totals.emplace_back(element, total_of.at((plan.cells.at(of_cells) + item.times(plan.cells.global)) / cell_size));
    });
    copy(output, place, [&](std::uint64_t global, unsigned from) { stored.emplace_back(global, at(from)); });
  }
};

}  // namespace

HOST_TEST("a plan for boxes fits its GPU, and takes each element once, to its own group, total and place") {
  generator random(34);
  std::string plans;
  for (int round = 0; round < 900; ++round) {
    const bool image = round % 2 == 0;
    const dims shape = image ? dims{pick(random, 1, 9), pick(random, 1, 70), pick(random, 1, 200)}
                             : random_shape(random, 1, round % 9 == 0 ? 200'000 : 20'000);
    if (size_of(shape) == 0) continue;
    const auto somewhere = [&] {
      if (!image || round % 3 == 0) return random_placement(random, shape);
      return pick(random, 0, 1) == 0 ? row_major(shape) : channels_last(shape);
    };
    const placement in = somewhere(), out = somewhere();
    const dims axes = random_axes(random, shape.size()), total = random_broadcast(random, shape);
    const bool has_total = round % 5 < 3;
    const machine& on = any_machine(random);
    const bound_normalize call(in, axes, has_total ? std::optional(total) : std::nullopt, out);
    constexpr int input_bytes[] = {2};
    const box_kernels kernels{input_bytes, state_bytes,     0, coefficient_bytes, has_total ? cell_size : 0,
                              0,           on.architecture, 56};
    const auto planned = plan_boxes(
        call.work, call.counts, kernels, on.facts, [](const team_launch& of) { return 120 / of.team; }, 1e15);
    if (!planned) continue;
    const std::string text = explain(call.work, *planned) + (planned->plan.gathers_cells ? "gathers" : "");
    plans += text;
    INFO(text, shown(in.strides), shown(out.strides), shown(total));
    CHECK(planned->launch.config.grid.x <= on.facts.grid.x);
    CHECK(planned->launch.shared_bytes <= on.facts.shared_bytes_per_block);
    CHECK((planned->launch.team == 1 || on.architecture >= 90));

    box_walker walker{*planned, imagined_base + 2 * (std::ranges::max(offsets_in(shape, in)) + 1)};
    for (unsigned box = 0; std::cmp_less(box, walker.plan.boxes.size); ++box) {
      for (unsigned member = 0; member < walker.plan.team; ++member) walker.walk_box(box, member);
    }
    const placement groups = row_major(reduced_shape(shape, axes));
    check_walk(walker.summed, shape, in, groups);
    check_walk(walker.applied, shape, in, groups);
    check_walk(walker.stored, shape, out, in);
    if (has_total) check_walk(walker.totals, shape, in, row_major(total));
  }
  for (const char* const words : {"a cluster", "a block for each", "gathers"}) {
    INFO(std::string(words));
    CHECK(plans.find(words) != std::string::npos);
  }
}
