// Walks GPU plans on the host, as the kernels do: each element is covered once, at the right address, and aligned.
#include <algorithm>
#include <map>
#include <weft/engine/erase.hpp>
#include <weft/engine/map_plan.hpp>
#include <weft/engine/reduce_plan.hpp>
#include <weft/engine/tuning.hpp>

#include "support/layouts.hpp"
#include "support/testing.hpp"

using namespace testing;
using namespace weft::detail;
using weft::dims;

namespace {

constexpr int width = 8;
constexpr std::uint64_t base = std::uint64_t{1} << 40;
constexpr device_facts large_gpu{.multiprocessors = 132};
constexpr device_facts small_gpu{.multiprocessors = 2, .grid = {3, 2, 2}};
constexpr reduce_kernels half_reduce{.row_width = width, .column_width = width, .streamed_bytes = 2, .state_bytes = 4};

using addresses = std::vector<std::uint64_t>;

/// A view of memory that does not exist.
weft::view<__half> imagined(const placement& place) {
  auto* const nowhere = reinterpret_cast<__half*>(base);  // NOLINT(performance-no-int-to-ptr)
  return {nowhere + place.offset, place.shape, place.strides};
}

addresses expected_addresses(const dims& shape, const placement& of) {
  addresses result;
  for (const std::int64_t offset : offsets_in(shape, of)) result.push_back(base + 2 * offset);
  return result;
}

/// The address of each element of vector k of a batch, by the operand's access mode.
template <class Path>
addresses vector_addresses(const Path& path, const batch& vectors, int k, int elements) {
  const std::uint64_t step = k * path.operand.advance;
  addresses result;
  if (elements > 1 && path.operand.mode == access::gather) {
    std::uint64_t gathered[width];
    path.elements(vectors.first, gathered);
    for (const std::uint64_t address : gathered) result.push_back(address + step);
    return result;
  }
  const std::uint64_t first = locate(path.space, path.operand.map, path.origin, vectors.first) + step;
  const bool splat = elements > 1 && path.operand.mode == access::splat;
  if (!splat && first % (2UL * elements) != 0) FAIL("a vector is misaligned");
  if (path.operand.repeats && step != 0) FAIL("an operand that repeats has moved");
  for (int j = 0; j < elements; ++j) result.push_back(first + (splat ? 0 : 2 * j));
  return result;
}

using pairs = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

void append(pairs& to, const addresses& first, const addresses& second) {
  for (std::size_t j = 0; j < first.size(); ++j) to.emplace_back(first[j], second[j]);
}

void check_same(pairs walked, const addresses& outputs, const addresses& inputs) {
  pairs expected;
  append(expected, outputs, inputs);
  std::ranges::sort(walked);
  std::ranges::sort(expected);
  REQUIRE((walked == expected));
}

struct planned_map {
  map_plan plan;
  operand_plan operands[2];

  planned_map(const placement& out, const placement& in) {
    auto erased = erase_all(weft::outs(imagined(out)), imagined(in));
    plan = plan_map(bind_map("map", erased, 1), {width, 4, 8}, large_gpu, operands);
  }

  /// (output, input) for each element.
  [[nodiscard]] pairs walk() const {
    pairs walked;
    const auto take = [&](const batch& vectors, int elements) {
      const auto path = [&](int i) { return lengthwise_path{plan.space, operands[i], operands[i].base}; };
      for (int k = 0; k < vectors.count; ++k) {
        append(walked, vector_addresses(path(0), vectors, k, elements),
               vector_addresses(path(1), vectors, k, elements));
      }
    };
    for (std::int64_t thread = 0; thread < plan.bands.batches; ++thread) {
      take(plan.bands.batch_at(thread, plan.width, plan.depth), plan.width);
      if (plan.bands.body + thread < plan.space.size) take({plan.bands.body + thread}, 1);
    }
    return walked;
  }
};

struct planned_sum {
  reduce_plan plan;
  operand_plan output[1];
  reduce_input input[1];

  planned_sum(const placement& out, const placement& in, const dims& axes, const device_facts& device) {
    auto erased = erase_all(weft::outs(imagined(out)), imagined(in));
    plan = plan_reduce(bind_reduce("reduce", erased, 1, axes, false), half_reduce, device, output, input);
  }

  /// (output, input) for each element.
  [[nodiscard]] pairs walk() const {
    pairs walked;
    std::vector<int> writes(plan.groups.size * plan.partials());
    for (std::int64_t tile = 0; tile < plan.tiles(); ++tile) {
      for (int thread = 0; thread < tuning::reduce_block; ++thread) {
        const reduce_share share = plan.share_of(tile, thread);
        if (!share.active) continue;
        addresses targets;
        for (int j = 0; j < (plan.crosswise ? plan.width : 1); ++j) {
          const std::int64_t column = share.column + j;
          const std::int64_t partial = plan.partials() == 1 ? column : plan.partial_of(column, share.split);
          if (share.lane == 0) ++writes.at(partial);
          targets.push_back(locate(plan.groups, output[0].map, output[0].base, partial / plan.partials()));
        }
        walk_share(share, targets, walked);
      }
    }
    CHECK(std::ranges::count(writes, 1) == std::ssize(writes));
    return walked;
  }

 private:
  void walk_share(const reduce_share& share, addresses targets, pairs& walked) const {
    const std::uint64_t origin = locate(plan.columns, input[0].columns, input[0].steps.base, share.column);
    const lengthwise_path along{plan.steps, input[0].steps, origin};
    const crosswise_path across{plan.steps, input[0].steps, origin, plan.columns, input[0].columns, share.column};
    targets.resize(plan.width, targets[0]);
    for (std::int64_t number = share.first_batch; number < share.end_batch; number += plan.lanes) {
      const batch vectors = plan.bands.batch_at(number, plan.crosswise ? 1 : plan.width, plan.depth);
      for (int k = 0; k < vectors.count; ++k) {
        append(walked, targets,
               plan.crosswise ? vector_addresses(across, vectors, k, plan.width)
                              : vector_addresses(along, vectors, k, plan.width));
      }
    }
    if (share.split != plan.splits - 1) return;
    for (std::int64_t step = plan.bands.body + share.lane; step < plan.steps.size; step += plan.lanes) {
      append(walked, {targets[0]}, vector_addresses(along, {step}, 0, 1));
    }
  }
};

void check_sum(const planned_sum& sum, const placement& out, const placement& in) {
  check_same(sum.walk(), expected_addresses(in.shape, out), expected_addresses(in.shape, in));
}

planned_sum sum_of(const placement& in, const dims& axes) {
  return {row_major(reduced_shape(in.shape, axes)), in, axes, large_gpu};
}

}  // namespace

HOST_TEST("a map's plan covers each element once") {
  generator random(4);
  std::map<access, int> modes;
  for (int round = 0; round < 1500; ++round) {
    const dims shape = random_shape(random, 0, 20'000);
    const placement out = random_placement(random, shape);
    const placement in = random_placement(random, random_broadcast(random, shape));
    INFO(shown(shape), shown(out.strides), " from ", shown(in.shape), shown(in.strides));
    const planned_map map(out, in);
    if (map.plan.width > 1) ++modes[map.operands[1].mode];
    check_same(map.walk(), expected_addresses(shape, out), expected_addresses(shape, in));
  }
  CHECK(modes.size() == 3);
}

HOST_TEST("a reduction's plan takes each element once, to its own group") {
  generator random(5);
  std::map<std::tuple<bool, bool, bool>, int> strategies;
  int folds = 0;
  for (int round = 0; round < 1500; ++round) {
    const placement in = random_placement(random, random_shape(random, 0, round % 8 == 0 ? 300'000 : 20'000));
    const dims axes = random_axes(random, in.shape.size());
    const placement out = random_placement(random, reduced_shape(in.shape, axes));
    INFO(shown(in.shape), shown(in.strides), " over ", shown(axes));
    const planned_sum sum(out, in, axes, round % 3 == 0 ? small_gpu : large_gpu);
    ++strategies[{sum.plan.crosswise, sum.plan.width > 1, sum.plan.splits > 1}];
    folds += sum.plan.folded > 1 ? 1 : 0;
    CHECK(sum.plan.shared_bytes <= tuning::shared_bytes);
    check_sum(sum, out, in);
  }
  CHECK(strategies.size() == 8);
  CHECK(folds > 5);
}

HOST_TEST("threads get whole batches where the outermost axis is short") {
  const placement planes = row_major({2, 3, 4096});
  const planned_map map(planes, row_major({3, 1}));
  CHECK(map.plan.bands.batches * map.plan.depth * width == size_of(planes.shape));
  check_same(map.walk(), expected_addresses(planes.shape, planes), expected_addresses(planes.shape, row_major({3, 1})));
  const planned_sum sum = sum_of(planes, {0, 2});
  CHECK(sum.plan.bands.batches * sum.plan.depth * width == sum.plan.count);
  check_sum(sum, row_major({1, 3, 1}), planes);
}

HOST_TEST("addresses are right far past 2^32 elements") {
  generator random(6);
  for (int round = 0; round < 3000; ++round) {
    const dims shape{pick(random, 1, 1 << 20), pick(random, 1, 1 << 12), pick(random, 1, 1 << (round % 28))};
    const planned_map map(row_major(shape), row_major({shape[1], 1}));
    const std::int64_t thread =
        round % 2 == 0 ? map.plan.bands.batches - 1 : pick(random, 0, map.plan.bands.batches - 1);
    const batch vectors = map.plan.bands.batch_at(thread, map.plan.width, map.plan.depth);
    const int k = vectors.count - 1;
    const lengthwise_path bias{map.plan.space, map.operands[1], base};
    std::int64_t index = vectors.first + k * vectors.pitch;
    for (const std::uint64_t address : vector_addresses(bias, vectors, k, map.plan.width)) {
      REQUIRE(index < size_of(shape));
      REQUIRE(address == base + 2 * (index++ / shape[2] % shape[1]));
    }
  }
}

HOST_TEST("dense operands keep 16-byte accesses beside any broadcast") {
  for (const auto& [shape, part] : {std::pair<dims, dims>{{5001, 7000}, {7000}},
                                    {{5000, 7001}, {5000, 1}},
                                    {{100, 300, 7, 7}, {300, 1, 1}},
                                    {{1'000'003, 3}, {3}}}) {
    const planned_map map(row_major(shape), row_major(part));
    CHECK(map.plan.width == width);
    CHECK(map.operands[0].mode == access::vector);
    CHECK(map.operands[1].repeats == (part[0] != shape[0]));
  }
}

HOST_TEST("narrow shapes keep every thread busy, and fill the GPU") {
  for (const auto& [in, axes] : {std::pair<placement, dims>{row_major({100'000, 32}), {0}},
                                 {row_major({1'000'000, 2}), {1}},
                                 {channels_last({60, 3, 200, 200}), {0, 2, 3}},
                                 {row_major({60, 3, 200, 200}), {0, 2, 3}},
                                 {row_major({100, 1000, 7, 7}), {0, 2, 3}}}) {
    INFO(shown(in.shape), shown(in.strides));
    const planned_sum sum = sum_of(in, axes);
    CHECK(sum.plan.slots * sum.plan.lanes >= tuning::reduce_block * 0.9);
    CHECK(sum.plan.tiles() >= large_gpu.multiprocessors / 4);
    CHECK((sum.plan.width == width || sum.plan.count == 2));
  }
}
