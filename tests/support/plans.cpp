#include "plans.hpp"

#include <algorithm>
#include <weft/engine/core/erase.hpp>

#include "../../detail/support/tuning.hpp"
#include "testing.hpp"

namespace testing {

using namespace weft::detail;

namespace {

constexpr int state_bytes = 4;

addresses expected_addresses(const weft::dims& shape, const placement& of) {
  addresses result;
  for (const std::int64_t offset : offsets_in(shape, of)) result.push_back(imagined_base + 2 * offset);
  return result;
}

template <class Path>
addresses addresses_on(const Path& path, const batch& vectors, int k, int elements) {
  const std::uint64_t step = k * path.operand.advance;
  addresses result;
  if (elements > 1 && path.operand.mode == access::gather) {
    std::uint64_t gathered[half_width];
    path.elements(vectors.first, gathered);
    for (const std::uint64_t address : gathered) result.push_back(address + step);
    return result;
  }
  const std::uint64_t first = path.start_of(decoded(path.space, vectors)) + step;
  const bool splat = elements > 1 && path.operand.mode == access::splat;
  if (!splat && path.operand.mode != access::shifted && first % (2UL * elements) != 0) FAIL("a vector is misaligned");
  if (path.operand.repeats && step != 0) FAIL("an operand that repeats has moved");
  for (int j = 0; j < elements; ++j) result.push_back(first + (splat ? 0 : 2 * j));
  return result;
}

void check_within(const weft::launch_config& launch, const device_facts& device) {
  CHECK((launch.grid.x <= device.grid.x && launch.grid.y <= device.grid.y && launch.grid.z <= device.grid.z));
}

/// The kernel that merges partial states reaches every group, and finds all of them within the scratch memory.
void check_merging(const group_plan& totals) {
  if (totals.partials == 1) return;
  CHECK(totals.tiles * tuning::reduce_block / totals.lanes >= totals.groups.size);
  CHECK(std::cmp_greater_equal(totals.scratch_bytes, totals.groups.size * totals.partials * state_bytes));
}

/// The table in which a block's lanes merge their states fits its shared memory.
void check_table(const auto& plan, int width) {
  CHECK(std::cmp_greater_equal(plan.shared_bytes, plan.lanes.value * plan.slots.value * width * state_bytes));
}

void append(address_pairs& to, const addresses& first, const addresses& second) {
  for (std::size_t j = 0; j < first.size(); ++j) to.emplace_back(first[j], second[j]);
}

void walk_share(const planned_sum& sum, const reduce_share& share, addresses targets, address_pairs& walked) {
  const reduce_plan& plan = sum.plan;
  const reduce_input& input = sum.inputs[0];
  const bool crosswise = plan.strategy == reduce_strategy::columns;
  const std::uint64_t origin = locate(plan.columns, input.columns, input.steps.base, share.column);
  const lengthwise_path along{plan.steps, input.steps, origin};
  const crosswise_path across{along, plan.columns, input.columns, share.column};
  targets.resize(plan.width, targets[0]);
  for (std::int64_t number = share.first_batch; number < plan.bands.batches; number += plan.between_batches()) {
    const batch vectors = plan.bands.batch_at(number, crosswise ? 1 : plan.width, plan.depth);
    for (int k = 0; k < vectors.count; ++k) {
      append(walked, targets,
             crosswise ? addresses_on(across, vectors, k, plan.width) : addresses_on(along, vectors, k, plan.width));
    }
  }
  if (share.split != plan.splits - 1) return;
  for (std::int64_t step = plan.bands.body + share.lane; step < plan.steps.size; step += plan.lanes.value) {
    append(walked, {targets[0]}, addresses_on(along, {step}, 0, 1));
  }
}

}  // namespace

const machine& any_machine(generator& random) {
  static constexpr machine all[] = {machine_of(75, 40, 65'536),           machine_of(80, 108, 167'936),
                                    machine_of(90, 132, 233'472),         machine_of(100, 148, 233'472),
                                    machine_of(120, 84, 102'400),         machine_of(75, 2, 65'536),
                                    machine_of(75, 2, 65'536, {3, 2, 2}), machine_of(90, 132, 233'472, {5, 1, 1})};
  return all[pick(random, 0, std::ssize(all) - 1)];
}

weft::view<__half> imagined(const placement& place) {
  auto* const nowhere = reinterpret_cast<__half*>(imagined_base);  // NOLINT(performance-no-int-to-ptr)
  return {nowhere + place.offset, place.shape, place.strides};
}

addresses vector_addresses(const lengthwise_path& path, const batch& vectors, int k, int elements) {
  return addresses_on(path, vectors, k, elements);
}

void check_walk(address_pairs walked, const weft::dims& shape, const placement& out, const placement& in) {
  address_pairs expected;
  append(expected, expected_addresses(shape, out), expected_addresses(shape, in));
  std::ranges::sort(walked);
  std::ranges::sort(expected);
  REQUIRE((walked == expected));
}

planned_map::planned_map(const placement& out, const placement& in, tiles wanted, const device_facts& device) {
  auto erased = erase_all(weft::outs(imagined(out)), imagined(in));
  const problem work = bind_map("map", erased, 1, out.shape);
  plan = plan_map(work, {half_width, 4, 8, wanted != tiles::never}, device, operands);
  if (wanted == tiles::always && size_of(out.shape) > 0) plan.needs_tiles = true;
  if (plan.needs_tiles) tiled = plan_tiled_map(work, device, tile_operands);
  check_within(plan.needs_tiles ? tiled.launch : plan.launch, device);
  CHECK(tiled.shared_bytes <= device.shared_bytes_per_block);
}

address_pairs planned_map::walk() const {
  if (plan.needs_tiles) return walk_tiles(*this);
  address_pairs walked;
  const auto take = [&](const batch& vectors, int elements) {
    const auto path = [&](int i) { return lengthwise_path{plan.space, operands[i], operands[i].base}; };
    for (int k = 0; k < vectors.count; ++k) {
      append(walked, addresses_on(path(0), vectors, k, elements), addresses_on(path(1), vectors, k, elements));
    }
  };
  for (std::int64_t thread = 0; thread < plan.blocks * weft::detail::tuning::map_block; ++thread) {
    if (thread < plan.bands.batches) take(plan.batch_at(thread, plan.width, operands[0]), plan.width);
    if (const std::int64_t leftover = plan.leftover_of(thread, operands[0]); leftover >= 0) take({leftover}, 1);
  }
  return walked;
}

planned_sum::planned_sum(const placement& out, const placement& in, const weft::dims& axes, const device_facts& device,
                         tiles wanted) {
  auto erased = erase_all(weft::outs(imagined(out)), imagined(in));
  const problem work = bind_reduce("reduce", erased, 1, axes, false);
  const int width = wanted == tiles::never ? 1 : half_width;
  const reduce_kernels kernels{width, width, wanted != tiles::never, 2, state_bytes, {64, 128, 64}};
  plan = plan_reduce(work, kernels, device, totals, outputs, inputs);
  if (wanted == tiles::always && size_of(in.shape) > 0) plan.strategy = reduce_strategy::tiles;
  if (plan.strategy == reduce_strategy::tiles) {
    tiled.plan = plan_tiled_reduce(work, kernels, device, totals, tiled.operands);
    CHECK(tiled.plan.shared_bytes <= device.shared_bytes_per_block);
    if (tiled.plan.lanes.value > 1) check_table(tiled.plan, 1);
  } else if (plan.strategy == reduce_strategy::columns) {
    check_table(plan, plan.width);
  }
  check_merging(totals);
  for (const weft::launch_config& launch : {plan.launch, tiled.plan.launch, totals.launch})
    check_within(launch, device);
}

address_pairs planned_sum::walk() const {
  if (plan.strategy == reduce_strategy::tiles) return walk_tiles(*this);
  address_pairs walked;
  const std::int64_t partials = totals.partials;
  std::vector<int> writes(totals.groups.size * partials);
  for (std::int64_t tile = 0; tile < plan.tiles(); ++tile) {
    for (int thread = 0; thread < tuning::reduce_block; ++thread) {
      const reduce_share share = plan.share_of(tile, thread);
      if (!share.active) continue;
      addresses targets;
      for (int j = 0; j < (plan.strategy == reduce_strategy::columns ? plan.width : 1); ++j) {
        const std::int64_t column = share.column + j;
        const std::int64_t partial = partials == 1 ? column : plan.partial_of(column, share.split);
        if (share.lane == 0) ++writes.at(partial);
        targets.push_back(locate(totals.groups, outputs[0].map, outputs[0].base, partial / partials));
      }
      walk_share(*this, share, targets, walked);
    }
  }
  CHECK(std::ranges::count(writes, 1) == std::ssize(writes));
  return walked;
}

}  // namespace testing
