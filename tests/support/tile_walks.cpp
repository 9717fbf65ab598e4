// Walks tiled plans. In the place of data, each byte of the shared memory holds the global address that it stands for.
#include <algorithm>

#include "plans.hpp"
#include "testing.hpp"

namespace testing {

using namespace weft::detail;

namespace {

class shared_tile {
 public:
  explicit shared_tile(std::size_t bytes) : sources_(bytes) {}

  void copy_in(const tile_copy& copy, std::uint64_t origin, unsigned edges) {
    for_each_place(copy, copy.chunks, origin, edges, [&](const run_place& place) {
      if (place.begin() + copy.run_bytes.in(edges) <= 0) return;
      const std::uint64_t into = place.global_chunk() - copy.lowest;
      if (copy.is_inner(origin) && (into > copy.span || into + 16 > copy.span)) FAIL("a chunk leaves the tensor");
      cover(place.global_chunk(), place.shared_chunk(), 16);
    });
  }

  /// Returns the bytes that are stored.
  std::int64_t copy_out(const tile_copy& copy, std::uint64_t origin, unsigned edges) {
    const int bytes = copy.run_bytes.in(edges);
    std::int64_t stored = 0;
    const auto store = [&](const run_place& place, const run_share& share, int size) {
      if (share.present) stored += cover(place.global + share.offset, place.shared + share.offset, size);
    };
    for_each_place(copy, copy.chunks, origin, edges,
                   [&](const run_place& at) { store(at, whole_share(at, bytes), 16); });
    for_each_place(copy, copy.leftovers, origin, edges,
                   [&](const run_place& at) { store(at, leftover_share(at, bytes), 2); });
    return stored;
  }

  [[nodiscard]] std::uint64_t source(std::uint64_t address) const {
    const auto offset = static_cast<unsigned>(address);
    if (sources_.at(offset + 1) != sources_[offset] + 1) FAIL("an element was not copied whole");
    return sources_[offset];
  }

 private:
  template <class Visit>
  static void for_each_place(const tile_copy& copy, const run_walk& places, std::uint64_t origin, unsigned edges,
                             const Visit& visit) {
    places.for_each_item(copy.start(origin, edges), edges, 0, 1, [&](run_place place, int left) {
      for (; left > 0; --left, places.step(place)) visit(place);
    });
  }

  int cover(std::uint64_t global, unsigned shared, int size) {
    if (global % size != 0 || shared % size != 0) FAIL("an access is misaligned");
    for (int i = 0; i < size; ++i) {
      if (sources_.at(shared + i) != 0) FAIL("two accesses share a byte");
      sources_[shared + i] = global + i;
    }
    return size;
  }

  addresses sources_;
};

/// Calls `visit` with the cursor at each step of one item.
template <bool Reduced, int Operands, class Visit>
void for_each_step(const walk& over, int item, unsigned edges, cursor<Operands> place, const tile_operand* operands,
                   const Visit& visit) {
  for (int left = over.steps(place.template enter_item<Reduced>(over, item, operands), edges); left > 0; --left) {
    visit(place);
    place.template step<Reduced>(operands, 1);
  }
}

/// `origins` has the output at the kept tile, and the input at this tile.
void walk_reduced_tile(const planned_sum& sum, cursor<2> origins, unsigned edges, address_pairs& walked) {
  const auto& [plan, operands] = sum.tiled;
  shared_tile shared(plan.reduced_tiles > 1 ? plan.second_half : plan.shared_bytes);
  shared.copy_in(operands[1].copy, origins.at[1], edges);
  origins.at[1] = operands[1].copy.shared_origin(origins.at[1]);
  for (int thread = 0; thread < tuning::tile_block; ++thread) {
    const tiled_reduce_plan::role role = plan.role_of(thread);
    for (int item = role.slot; role.active && item < plan.groups.items; item += plan.slots.value) {
      for_each_step<false>(plan.groups, item, edges, origins, operands, [&](const cursor<2>& group) {
        const auto partial = static_cast<std::int64_t>(group.at[0]);
        if (partial % plan.splits != 0) FAIL("a group's partial states are misplaced");
        const std::uint64_t target = plan.splits == 1 ? group.at[0]
                                                      : locate(sum.totals.groups, sum.outputs[0].map,
                                                               sum.outputs[0].base, partial / plan.splits);
        for (int part = role.lane; part < plan.elements.items; part += plan.lanes.value) {
          for_each_step<true>(plan.elements, part, edges, group, operands,
                              [&](const cursor<2>& place) { walked.emplace_back(target, shared.source(place.at[1])); });
        }
      });
    }
  }
}

}  // namespace

address_pairs walk_tiles(const planned_map& map) {
  const tiled_map_plan& plan = map.tiled;
  address_pairs walked;
  std::int64_t written = 0;
  for (std::int64_t tile = 0; tile < plan.tiles; ++tile) {
    auto origins = cursor<2>::at_bases(map.tile_operands);
    const unsigned edges = origins.enter_tile(plan.grid, 0, plan.grid.rank, tile, map.tile_operands);
    shared_tile shared(plan.shared_bytes);
    written += shared.copy_out(map.tile_operands[0].copy, origins.at[0], edges);
    shared.copy_in(map.tile_operands[1].copy, origins.at[1], edges);
    const cursor<2> start{{map.tile_operands[0].copy.shared_origin(origins.at[0]),
                           map.tile_operands[1].copy.shared_origin(origins.at[1])}};
    for (int item = 0; item < plan.elements.items; ++item) {
      for_each_step<false>(plan.elements, item, edges, start, map.tile_operands, [&](const cursor<2>& place) {
        walked.emplace_back(shared.source(place.at[0]), shared.source(place.at[1]));
      });
    }
  }
  CHECK(written == 2 * std::ssize(walked));
  return walked;
}

address_pairs walk_tiles(const planned_sum& sum) {
  const auto& [plan, operands] = sum.tiled;
  // A thread with several groups has one state, so it must see each of them whole.
  if (!plan.one_group_each()) {
    CHECK(plan.lanes.value * plan.reduced_tiles == 1);
  }
  CHECK(plan.lanes.value <= plan.elements.items);
  CHECK((plan.second_half % 16 == 0 && 2UL * plan.second_half <= plan.shared_bytes));
  address_pairs walked;
  for (std::int64_t block = 0; block < plan.tiles(); ++block) {
    const std::int64_t first = block / plan.kept_tiles.value * plan.chunk;
    CHECK(first < plan.reduced_tiles);
    for (std::int64_t tile = first; tile < std::min(first + plan.chunk, plan.reduced_tiles); ++tile) {
      auto origins = cursor<2>::at_bases(operands);
      unsigned edges = origins.enter_tile(plan.grid, 0, plan.kept_rank, block % plan.kept_tiles.value, operands);
      edges |= origins.enter_tile(plan.grid, plan.kept_rank, plan.grid.rank, tile, operands);
      walk_reduced_tile(sum, origins, edges, walked);
    }
  }
  return walked;
}

}  // namespace testing
