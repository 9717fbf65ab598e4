// Walks the plans of the kernels for rows on the host, as far as each element's total, for GPUs large and small.
#include <map>
#include <string>

#include "../../detail/plan/explain.hpp"
#include "../support/normalize_plans.hpp"
#include "../support/testing.hpp"

using namespace testing;
using namespace weft::detail;
using weft::dims;

namespace {

constexpr int state_bytes = 8;

/// Calls `take(address, cell)` for each element of the output that a thread has.
void walk_thread(const planned_rows& planned, int block, int thread, const auto& take) {
  const rows_plan& plan = planned.plan;
  const row_operand& out = planned.operands[bound_normalize::output];
  const int slot = plan.lanes.quotient(thread);
  const int team = block >> plan.team_bits;
  const row_share share = plan.share_of(block - (team << plan.team_bits), thread - slot * plan.lanes.value, half_width);
  const auto take_row = [&](std::uint64_t origin) {
    for (int v = 0; v < (planned.merging ? 2 : 4) && share.has(v); ++v) {
      if ((origin + 2UL * share.at(v)) % tuning::vector_bytes != 0) FAIL("a vector is misaligned");
      for (unsigned i = share.at(v); i < share.at(v) + half_width; ++i)
        take(origin + 2UL * i, std::int64_t{team} * plan.length + i);
    }
  };
  if (!planned.merging) {
    if (team * plan.slots + slot < plan.rows.size) take_row(out.at(plan.rows.at(team * plan.slots + slot)));
    return;
  }
  const auto segment = static_cast<int>(plan.by_parts.quotient(team));
  const int first = (team - segment * plan.parts) * plan.slots;
  if (first >= plan.segment) FAIL("a team has no row, and would leave its cells undefined");
  for (int row = first + slot; row < plan.segment; row += plan.parts * plan.slots)
    take_row(out.at(plan.rows.at(segment * plan.segment)) + row * out.across[0]);
}

}  // namespace

HOST_TEST("a plan for rows fits its GPU, and takes each element once, aligned, and to its own total") {
  generator random(33);
  std::string plans;
  for (int round = 0; round < 300; ++round) {
    const std::int64_t length = half_width * (round % 10 == 0 ? pick(random, 400, 3000) : pick(random, 1, 100));
    const dims shape{pick(random, 1, 5), pick(random, 1, 60'000 / length + 2), length};
    placement place = row_major(shape);
    if (round % 3 == 0) place.strides[0] += half_width;
    const bool has_total = round % 4 != 0;
    const dims totals{round % 5 == 0 ? shape[0] : 1, round % 7 == 0 ? shape[1] : 1, length};
    const machine& on = any_machine(random);
    const bound_normalize call(place, {2}, has_total ? std::optional(totals) : std::nullopt);
    const rows_kernels kernels{
        half_width, has_total ? 2 : 4, 1, state_bytes, has_total ? cell_size : 0, on.architecture, 96};
    const auto planned =
        plan_rows(call.work, call.counts, kernels, on.facts, [](const team_launch& of) { return 120 / of.team; });
    if (!planned) continue;
    const weft::launch_config& launch = planned->launch.config;
    const std::string text = explain(call.work, *planned);
    plans += text;
    INFO(text, shown(totals));
    CHECK((launch.grid.x <= on.facts.grid.x && launch.block.x <= tuning::max_row_threads));
    CHECK(launch.block.x % tuning::warp == 0);
    CHECK(planned->launch.shared_bytes <= on.facts.shared_bytes_per_block);
    CHECK((planned->launch.team == 1 || on.architecture >= 90));
    REQUIRE(planned->merging.has_value() == has_total);
    const auto& merging = planned->merging;
    const addresses total_of = merging ? totals_of_cells(*merging) : addresses{};
    address_pairs walked;
    for (unsigned block = 0; block < launch.grid.x; ++block) {
      for (unsigned thread = 0; thread < launch.block.x; ++thread) {
        walk_thread(*planned, static_cast<int>(block), static_cast<int>(thread),
                    [&](std::uint64_t address, std::int64_t cell) {
                      walked.emplace_back(address, has_total ? total_of.at(cell) : address);
                    });
      }
    }
    check_walk(walked, shape, place, has_total ? row_major(totals) : place);
  }
  for (const char* const words : {"segments of 1 rows", "in a cluster", "threads on each\n"}) {
    INFO(std::string(words));
    CHECK(plans.find(words) != std::string::npos);
  }
}

HOST_TEST("a plan for ragged rows keeps each thread to aligned vectors, and to the columns that its totals go to") {
  generator random(35);
  int several_turns = 0;
  for (int round = 0; round < 300; ++round) {
    const dims shape{pick(random, 1, 3), pick(random, 16, 300), pick(random, 16, round % 10 == 0 ? 3000 : 300)};
    const std::int64_t pitch = shape[2] + pick(random, 0, 2);
    const placement place{shape, {shape[1] * pitch + round % 2, pitch, 1}, pick(random, 0, 7)};
    const machine& on = any_machine(random);
    const bound_normalize call(place, {2}, dims{shape[2]});
    const auto planned =
        plan_rows(call.work, call.counts, {half_width, 2, 1, state_bytes, cell_size, on.architecture, 96, true},
                  on.facts, [](const team_launch& /*of*/) { return 0; });
    if (!planned || !planned->merging) continue;
    INFO(explain(call.work, *planned), shown(place.strides));
    const rows_plan& plan = planned->plan;
    const row_operand& out = planned->operands[bound_normalize::output];
    const addresses total_of = totals_of_cells(*planned->merging);
    several_turns += plan.parts * plan.slots < plan.segment ? 1 : 0;
    address_pairs walked;
    for (int team = 0; std::cmp_less(team, planned->launch.config.grid.x); ++team) {
      const std::uint64_t start = out.at(plan.rows.at(team / plan.parts * plan.segment));
      for (int thread = 0; std::cmp_less(thread, planned->launch.config.block.x); ++thread) {
        const int first = team % plan.parts * plan.slots + thread / plan.lanes.value;
        const unsigned phase = static_cast<unsigned>(start) / 2 + first * plan.row_phase,
                       lane = thread % plan.lanes.value;
        const row_share share = plan.ragged_share_of(phase, lane, half_width);
        for (int row = first; row < plan.segment; row += plan.parts * plan.slots) {
          const std::uint64_t origin = start + row * out.across[0];
          const auto take = [&](unsigned column, unsigned element) {
            const row_holder holder = plan.holder_of(column, phase, half_width, 2);
            if (holder.lane != lane || holder.element != element) FAIL("a total is looked for elsewhere");
            walked.emplace_back(origin + 2UL * column, total_of.at(team * plan.length + column));
          };
          if ((origin + 2UL * share.first) % tuning::vector_bytes != 0) FAIL("a vector is misaligned");
          for (int i = 0; i < 2 * half_width && share.has(i / half_width); ++i)
            take(share.at(i / half_width) + i % half_width, i);
          for (int j = 0; j < fringe_places; ++j) {
            if (share.has_fringe(j)) take(share.fringe[j], 2 * half_width + j);
          }
        }
      }
    }
    check_walk(walked, shape, place, row_major({shape[2]}));
  }
  CHECK(several_turns > 30);
}

HOST_TEST("the cells of a large layer norm's backward stay under 32 MB") {
  for (const std::int64_t length : {128, 768, 5120, 8192, 32'768, 65'536}) {
    const bound_normalize call(row_major({300'000, length}), {1}, dims{length});
    const auto planned = plan_rows(call.work, call.counts, {half_width, 2, 2, state_bytes, cell_size, 90, 128},
                                   large_gpu, [](const team_launch& of) { return 132 / of.team; });
    INFO(length);
    CHECK((planned && planned->merging && planned->merging->bytes < 32'000'000));
  }
}
