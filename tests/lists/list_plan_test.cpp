// Plans for lists in memory that does not exist, walked on the host with the kernels' own arithmetic.
#include <algorithm>
#include <array>
#include <weft/engine/core/erase_lists.hpp>

#include "../../detail/plan/lists/plan.hpp"
#include "../support/plans.hpp"
#include "lists.hpp"

using namespace testing;
using namespace weft::detail;
using weft::dims;

namespace {

/// An element's address in the output, of floats, and in the input, of 16-bit integers.
using element_pair = std::array<std::uint64_t, 2>;

struct imagined_lists {
  std::vector<weft::view<float>> out;
  std::vector<weft::view<std::int16_t>> in;
  std::vector<element_pair> elements;
  std::uint64_t next = imagined_base;

  template <class T>
  weft::view<T> place(const placement& where) {
    const std::uint64_t first = next + static_cast<std::uint64_t>(where.offset) * sizeof(T);
    next += aligned_scratch(static_cast<std::size_t>(where.storage) * sizeof(T));
    return {reinterpret_cast<T*>(first), where.shape, where.strides};  // NOLINT(performance-no-int-to-ptr)
  }

  void add_unlisted(const placement& of_out, const placement& of_in) {
    out.push_back(place<float>(of_out));
    in.push_back(place<std::int16_t>(of_in));
  }

  void add(const placement& of_out, const placement& of_in) {
    const std::uint64_t out_start = next;
    add_unlisted(of_out, of_in);
    const std::uint64_t in_start =
        out_start + aligned_scratch(static_cast<std::size_t>(of_out.storage) * sizeof(float));
    const auto out_offsets = offsets_in(of_out.shape, of_out);
    const auto in_offsets = offsets_in(of_in.shape, of_in);
    for (std::size_t i = 0; i < out_offsets.size(); ++i) {
      elements.push_back({out_start + 4 * static_cast<std::uint64_t>(out_offsets[i]),
                          in_start + 2 * static_cast<std::uint64_t>(in_offsets[i])});
    }
  }

  /// The output is an input too, as in an optimizer's step.
  [[nodiscard]] std::vector<list_launch> plan_map(const list_kernels& kernels) const {
    const auto updated = borrowed_list(out.data(), out.size());
    auto erased = erase_with_lists(as_output_lists(updated), updated, borrowed_list(in.data(), in.size()));
    const list_problem work = bind_list_map("map", {erased.operands, erased.lists, 1});
    REQUIRE((operand_word(work, 0) == 0 && operand_word(work, 1) == 0 && operand_word(work, 2) == 1));
    return plan_list_map(work, kernels, large_gpu);
  }

  [[nodiscard]] std::vector<list_launch> plan_reduce(const list_kernels& kernels, group_plan& totals) const {
    auto erased = erase_with_lists(as_outputs(weft::view<float>{}), borrowed_list(out.data(), out.size()),
                                   borrowed_list(in.data(), in.size()));
    return plan_list_reduce(bind_list_reduce("reduce", {erased.operands, erased.lists, 1}, weft::all_axes, false),
                            kernels, large_gpu, totals);
  }
};

/// Notes the addresses that a thread's batches touch.
struct walker {
  std::vector<element_pair> walked;
  std::int64_t in_wide_accesses = 0;  ///< elements that both lists move in those
  std::int64_t misaligned = 0;

  template <class Tile, class Batch>
  void operator()(const Tile& tile, const Batch& vectors) {
    constexpr int width = Batch::width;
    REQUIRE((vectors.count >= 1 && vectors.count <= Batch::depth));
    for (int k = 0; k < vectors.count; ++k) {
      const vector_place out = tile.template place_of<4>(0, vectors, k);
      const vector_place in = tile.template place_of<2>(1, vectors, k);
      // A dense batch asks only of its first vector whether it is whole.
      const bool out_whole = tile.template place_of<4>(0, vectors, Batch::dense ? 0 : k).template is_whole<width, 4>();
      const bool in_whole = tile.template place_of<2>(1, vectors, Batch::dense ? 0 : k).template is_whole<width, 2>();
      misaligned += (out_whole && out.address % std::min(4 * width, 16) != 0) ||
                    (in_whole && in.address % (std::uint64_t{2} * width) != 0);
      in_wide_accesses += width > 1 && out_whole && in_whole ? width : 0;
      for (std::uint64_t j = 0; j < width; ++j)
        walked.push_back({out.address + j * (out_whole ? 4 : out.step), in.address + j * (in_whole ? 2 : in.step)});
    }
  }
};

template <int Threads, int Width, int Depth>
struct kernel_shape {
  static constexpr list_kernels kernels{Threads, Width, Depth, tuning::long_directory_words(2), 4, 32};

  static void walk_tile(const list_launch& one, std::int64_t number, walker& into) {
    const list_tile<Threads, Width, Depth> tile(one.plan, one.directory.data(), number);
    for (int thread = 0; thread < Threads; ++thread) tile.for_each_batch(thread, into);
  }

  static walker walk(const std::vector<list_launch>& launches, std::vector<element_pair> expected) {
    walker result;
    for (const list_launch& one : launches) {
      CHECK(std::ssize(one.directory) <= kernels.long_words);
      for (std::int64_t number = 0; number < one.plan.tiles; ++number) walk_tile(one, number, result);
    }
    std::ranges::sort(result.walked);
    std::ranges::sort(expected);
    CHECK(result.walked.size() == expected.size());
    CHECK((result.walked == expected));
    CHECK(result.misaligned == 0);
    return result;
  }
};

using usual = kernel_shape<128, 4, 2>;

}  // namespace

HOST_TEST("a plan of lists covers each element once, in bounds and aligned") {
  generator random(1);
  for (int round = 0; round < 60; ++round) {
    imagined_lists lists;
    for (std::int64_t k = pick(random, 1, round % 10 == 0 ? 900 : 30); k > 0; --k) {
      dims shape = random_shape(random, 0, pick(random, 1, 15) == 1 ? 30'000 : 600);
      if (pick(random, 1, 20) == 1) shape = {3, 0};
      const placement first = random_placement(random, shape);
      lists.add(first, pick(random, 0, 1) == 0 ? first : random_placement(random, shape));
    }
    INFO("round ", round);
    usual::walk(lists.plan_map(usual::kernels), lists.elements);
    kernel_shape<128, 1, 8>::walk(lists.plan_map(kernel_shape<128, 1, 8>::kernels), lists.elements);
    group_plan totals;
    kernel_shape<256, 8, 1>::walk(lists.plan_reduce(kernel_shape<256, 8, 1>::kernels, totals), lists.elements);
    CHECK(totals.count == std::ssize(lists.elements));
  }
}

HOST_TEST("members that agree on their order and alignment move in wide accesses, but for a fringe") {
  const auto singles_in = [](const placement& out, const placement& in) {
    imagined_lists lists;
    lists.add(out, in);
    return size_of(out.shape) - usual::walk(lists.plan_map(usual::kernels), lists.elements).in_wide_accesses;
  };
  CHECK(singles_in(row_major({4096}), row_major({4096})) == 0);
  CHECK(singles_in(row_major({4099}), row_major({4099})) == 3);
  CHECK(singles_in(shifted({4096}, 3), shifted({4096}, 7)) == 5 + 3);
  CHECK(singles_in(channels_last({4, 3, 7, 7}), channels_last({4, 3, 7, 7})) == 0);
  CHECK(singles_in(padded(50, 36, 40), row_major({50, 36})) == 0);
  CHECK(singles_in(shifted({4096}, 0), shifted({4096}, 1)) == 4096);
  for (std::int64_t size = 1; size < 1100; size += size == 40 ? 970 : 1) {
    for (std::int64_t offset = 0; offset < 8; ++offset)
      CHECK(singles_in(shifted({size}, offset), shifted({size}, offset)) <= 7 + 3);
  }
}

HOST_TEST("a launch takes 512 dense members, and a few take the short directory") {
  imagined_lists lists;
  for (int k = 0; k < 1030; ++k) lists.add(row_major({k % 9 + 1}), row_major({k % 9 + 1}));
  const std::vector<list_launch> launches = lists.plan_map(usual::kernels);
  REQUIRE(launches.size() == 3);
  CHECK((launches[0].members == 512 && !launches[0].is_short()));
  CHECK((launches[2].members == 6 && launches[2].is_short()));
  usual::walk(launches, lists.elements);
}

HOST_TEST("the splits of a reduction of lists each have a partial state of their own, and a bounded share") {
  imagined_lists lists;
  for (int k = 0; k < 600; ++k) {
    const placement place = row_major({k == 5 ? std::int64_t{1} << 36 : 3000});
    lists.add_unlisted(place, place);
  }
  group_plan totals;
  std::int64_t partials = 0;
  for (const list_launch& one : lists.plan_reduce(usual::kernels, totals)) {
    CHECK(one.splits.first_partial == partials);
    CHECK(one.splits.count <= one.plan.tiles);
    CHECK(one.splits.count * 512 >= one.plan.tiles);
    partials += one.splits.count;
  }
  CHECK(totals.partials == partials);
  CHECK(totals.scratch_bytes == static_cast<std::size_t>(4 * partials));
}

HOST_TEST("the tiles of members past 2^32 elements find their addresses") {
  constexpr std::int64_t rows = 70'001, columns = 65'536, size = rows * columns;
  imagined_lists lists;
  lists.add_unlisted(row_major({size}), row_major({size}));
  lists.add_unlisted(padded(rows, columns, columns + 4), {{rows, columns}, {1, rows}, 0, size});
  lists.add_unlisted(row_major({5}), row_major({5}));
  const list_launch only = lists.plan_map(usual::kernels).at(0);
  constexpr std::int64_t tiles = size / 1024;
  REQUIRE(only.plan.tiles == 2 * tiles + 1);
  const auto check_tile = [&](std::int64_t number, std::size_t member, std::size_t count, const auto& offsets_of) {
    walker seen;
    usual::walk_tile(only, number, seen);
    std::ranges::sort(seen.walked);
    std::vector<element_pair> expected;
    for (std::size_t i = 0; i < count; ++i) {
      const auto [out, in] = offsets_of(number % tiles * 1024 + static_cast<std::int64_t>(i));
      expected.push_back(
          {reinterpret_cast<std::uint64_t>(lists.out[member].data()) + 4 * static_cast<std::uint64_t>(out),
           reinterpret_cast<std::uint64_t>(lists.in[member].data()) + 2 * static_cast<std::uint64_t>(in)});
    }
    CHECK((seen.walked == expected));
  };
  const auto dense = [](std::int64_t i) { return std::pair{i, i}; };
  const auto crossed = [](std::int64_t i) { return std::pair{i + i / columns * 4, i % columns * rows + i / columns}; };
  for (const std::int64_t number : {std::int64_t{0}, std::int64_t{1} << 21, std::int64_t{1} << 22, tiles - 1}) {
    check_tile(number, 0, 1024, dense);
    check_tile(tiles + number, 1, 1024, crossed);
  }
  check_tile(2 * tiles, 2, 5, dense);
}
