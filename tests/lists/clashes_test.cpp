// The search for overlaps among many views, against a map of every byte.
#include "../../detail/checks/clashes.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <weft/view.hpp>

#include "../support/layouts.hpp"
#include "../support/testing.hpp"

using namespace testing;
using namespace weft::detail;
using weft::dims;

namespace {

/// Views of floats at offsets from an address that does not exist.
struct claimed_views {
  std::deque<layout> layouts;
  std::vector<claim> claims;

  void add(std::int64_t offset, const dims& shape, const dims& strides, bool written = true) {
    std::int64_t span = 1;
    for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
      span += (shape[axis] - 1) * std::abs(strides[axis]);
      offset += std::min<std::int64_t>((shape[axis] - 1) * strides[axis], 0);
    }
    const auto lowest = static_cast<std::uint64_t>(1'000'000 + 4 * offset);
    claims.push_back({{lowest, 4 * span, 4, &layouts.emplace_back(shape, strides)}, written});
  }

  [[nodiscard]] std::optional<clash> search() const {
    std::vector<claimed_range> ranges = in_address_order(claims);
    return find_clash(claims, ranges);
  }
};

}  // namespace

HOST_TEST("the search finds a clash among random slices of an array exactly if there is one") {
  generator random(4);
  int clean = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::int64_t columns = pick(random, 5, 40), rows = pick(random, 2, 9);
    claimed_views views;
    std::vector<std::set<std::int64_t>> elements;
    const auto clash_between = [&](std::size_t a, std::size_t b) {
      return (views.claims[a].written || views.claims[b].written) &&
             std::ranges::any_of(elements[a], [&](std::int64_t one) { return elements[b].contains(one); });
    };
    // Slices that clash are dropped, but for one in every second round. A slice may run over the end of its row.
    int allowed = round % 2;
    bool has_clash = false;
    for (int tries = 0; tries < 60; ++tries) {
      const dims shape{pick(random, 1, 3), pick(random, 1, rows), pick(random, 1, 2)};
      const dims strides{rows * columns, columns * (pick(random, 0, 5) == 0 ? -1 : pick(random, 1, 2)),
                         pick(random, 1, 3)};
      const std::int64_t offset = pick(random, 0, rows * columns);
      views.add(offset, shape, strides, pick(random, 0, 3) > 0);
      std::set<std::int64_t>& own = elements.emplace_back();
      for (const std::int64_t one : offsets_in(shape, {shape, strides})) own.insert(offset + one);
      bool clashes = false;
      for (std::size_t i = 0; i + 1 < elements.size(); ++i) clashes |= clash_between(i, elements.size() - 1);
      if (clashes && (tries < 30 || allowed-- <= 0)) {
        views.claims.pop_back();
        elements.pop_back();
      } else {
        has_clash |= clashes;
      }
    }
    INFO("round ", round);
    const std::optional<clash> found = views.search();
    REQUIRE(found.has_value() == has_clash);
    clean += has_clash ? 0 : 1;
    if (found)
      CHECK((found->answer == overlap::found && views.claims[found->written].written &&
             clash_between(found->written, found->other)));
  }
  CHECK(clean >= 1500);
}

HOST_TEST("views that go round the end of a row meet those at its start") {
  claimed_views views;
  for (std::int64_t column = 1; column < 98; ++column) views.add(column, {4}, {100});
  views.add(99, {4, 2}, {100, 1});
  CHECK(!views.search());
  views.add(98, {4, 2}, {100, 3});
  CHECK(views.search());
}

// Comparing all the pairs of any of these would use up the search's budget, and so give `unknown`.
HOST_TEST("100,000 views of one array are told apart without comparing them in pairs") {
  constexpr std::int64_t count = 100'000;
  claimed_views columns, blocks, fibres, readers, rows;
  for (std::int64_t k = 0; k < count; ++k) {
    columns.add(k * 7 % count, {5}, {k % 2 == 0 ? count : 2 * count});
    blocks.add(k / 10'000 * 90'000 + k % 10'000 * 3, {3, 3}, {30'000, 1});
    fibres.add(k / 20'000 * 80'000 + k % 20'000, {6, 4}, {400'000, 20'000});
    readers.add(k == 0 ? 1 : 0, {1000}, {2}, k == 0);
    k == 0 ? rows.add(8, {count}, {9}) : rows.add(9 * k, {8}, {1});
  }
  for (const claimed_views* views : {&columns, &blocks, &fibres, &readers, &rows}) CHECK(!views->search());
}
