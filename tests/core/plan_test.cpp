// Walks GPU plans on the host, as the kernels do: each element is covered once, at the right address, and aligned.
#include <algorithm>
#include <map>

#include "../support/plans.hpp"
#include "../support/testing.hpp"

using namespace testing;
using namespace weft::detail;
using weft::dims;

namespace {

constexpr int width = half_width;
constexpr std::uint64_t base = imagined_base;

planned_sum sum_of(const placement& in, const dims& axes) {
  return {row_major(reduced_shape(in.shape, axes)), in, axes};
}

placement transposed(std::int64_t rows, std::int64_t columns) {
  return {{rows, columns}, {1, rows}, 0, rows * columns};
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
    const planned_map map(out, in, tiles::never, any_machine(random).facts);
    if (map.plan.width > 1) ++modes[map.operands[1].mode];
    check_walk(map.walk(), shape, out, in);
  }
  CHECK(modes.size() == 4);
}

HOST_TEST("ragged rows take aligned vectors, and their fringes once") {
  generator random(12);
  int ragged = 0;
  for (int round = 0; round < 300; ++round) {
    const dims shape{pick(random, 1, 3), pick(random, 1, round % 10 == 0 ? 900 : 9), pick(random, 200, 900)};
    const auto slice = [&] {
      const std::int64_t pitch = shape[2] + pick(random, 0, 9);
      return placement{shape, {shape[1] * pitch + pick(random, 0, 1), pitch, 1}, pick(random, 0, 8)};
    };
    const placement out = slice();
    const placement in = round % 3 == 0 ? out : (round % 3 == 1 ? slice() : row_major(random_broadcast(random, shape)));
    INFO(shown(shape), shown(out.strides), " from ", shown(in.shape), shown(in.strides));
    const planned_map map(out, in, tiles::never, any_machine(random).facts);
    ragged += map.plan.ragged ? 1 : 0;
    if (map.plan.ragged && round % 3 == 0) CHECK(map.operands[1].mode == access::vector);
    check_walk(map.walk(), shape, out, in);
  }
  CHECK(ragged > 250);
}

HOST_TEST("a reduction's plan takes each element once, to its own group") {
  generator random(5);
  std::map<std::tuple<reduce_strategy, bool, bool>, int> strategies;
  int folds = 0;
  for (int round = 0; round < 2400; ++round) {
    const placement in = random_placement(random, random_shape(random, 0, round % 8 == 0 ? 300'000 : 20'000));
    const dims axes = random_axes(random, in.shape.size());
    const placement out = random_placement(random, reduced_shape(in.shape, axes));
    INFO(shown(in.shape), shown(in.strides), " over ", shown(axes));
    const tiles wanted = round % 7 == 0 ? tiles::never : (round % 7 == 1 ? tiles::always : tiles::as_planned);
    const planned_sum sum(out, in, axes, any_machine(random).facts, wanted);
    const bool tiled = sum.plan.strategy == reduce_strategy::tiles;
    ++strategies[{sum.plan.strategy, tiled ? sum.tiled.plan.lanes.value > 1 : sum.plan.width > 1,
                  sum.totals.partials > 1}];
    folds += !tiled && sum.plan.folded > 1 ? 1 : 0;
    CHECK(sum.plan.shared_bytes <= tuning::shared_bytes);
    check_walk(sum.walk(), in.shape, out, in);
  }
  CHECK(strategies.size() == 12);
  CHECK(folds > 2);
}

HOST_TEST("threads get whole batches where the outermost axis is short") {
  const placement planes = row_major({2, 3, 4096});
  const planned_map map(planes, row_major({3, 1}), tiles::as_planned, machine_of(90, 1, 233'472).facts);
  CHECK(map.plan.bands.batches * map.plan.depth * width == size_of(planes.shape));
  check_walk(map.walk(), planes.shape, planes, row_major({3, 1}));
  const planned_sum sum = sum_of(planes, {0, 2});
  CHECK(sum.plan.bands.batches * sum.plan.depth * width == sum.totals.count);
  check_walk(sum.walk(), planes.shape, row_major({1, 3, 1}), planes);
}

HOST_TEST("addresses are right far past 2^32 elements") {
  generator random(6);
  for (int round = 0; round < 3000; ++round) {
    const dims shape{pick(random, 1, 1 << 20), pick(random, 1, 1 << 12), pick(random, 1, 1 << (round % 21))};
    const planned_map map(row_major(shape), row_major({shape[1], 1}));
    const std::int64_t thread =
        round % 2 == 0 ? map.plan.bands.batches - 1 : pick(random, 0, map.plan.bands.batches - 1);
    const batch vectors = map.plan.batch_at(thread, map.plan.width, map.operands[0]);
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
    if (sum.plan.strategy == reduce_strategy::tiles) {
      CHECK(sum.tiled.plan.slots.value * sum.tiled.plan.lanes.value >= tuning::tile_block * 0.9);
      CHECK(sum.tiled.plan.tiles() >= large_gpu.multiprocessors);
    } else {
      CHECK(sum.plan.slots.value * sum.plan.lanes.value >= tuning::reduce_block * 0.9);
      CHECK(sum.plan.tiles() >= large_gpu.multiprocessors / 4);
      CHECK(sum.plan.width == width);
    }
  }
}

HOST_TEST("a tiled map covers each element once, and writes nothing else") {
  generator random(11);
  for (int round = 0; round < 900; ++round) {
    const dims shape = random_shape(random, 0, round % 5 == 0 ? 200'000 : 15'000);
    const placement out = random_placement(random, shape);
    const placement in = random_placement(random, round % 3 == 0 ? random_broadcast(random, shape) : shape);
    INFO(shown(shape), shown(out.strides), " from ", shown(in.shape), shown(in.strides));
    check_walk(planned_map(out, in, tiles::always, any_machine(random).facts).walk(), shape, out, in);
  }
}

HOST_TEST("a transpose and short misaligned rows take tiles with long runs, and agreeing operands do not") {
  for (const auto& [out, in] : {std::pair{row_major({5001, 7003}), transposed(5001, 7003)},
                                {row_major({90, 3, 201, 203}), channels_last({90, 3, 201, 203})},
                                {placement{{50'000, 95}, {99, 1}, 1}, row_major({50'000, 95})}}) {
    const planned_map map(out, in, tiles::as_planned);
    REQUIRE(map.plan.needs_tiles);
    for (const tile_operand& one : map.tile_operands) CHECK(one.copy.run_bytes.usual >= 100);
  }
  CHECK_FALSE(planned_map(transposed(5001, 7003), transposed(5001, 7003), tiles::as_planned).plan.needs_tiles);
  CHECK_FALSE(planned_map(row_major({100, 300, 49}), row_major({300, 1}), tiles::as_planned).plan.needs_tiles);
}

HOST_TEST("long odd rows keep a broadcast operand to one element for each vector") {
  const weft::dims shape{3, 5, 1001};
  const placement out = row_major(shape), per_channel = row_major({5, 1});
  const planned_map map(out, per_channel);
  CHECK(map.plan.ragged);
  CHECK(map.operands[1].mode == weft::detail::access::splat);
  check_walk(map.walk(), shape, out, per_channel);
}
