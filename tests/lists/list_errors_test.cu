// A call on lists that is wrong names the member, and writes nothing.
#include <weft/each.cuh>

#include "lists.hpp"

using namespace testing;
using weft::each;
using weft::error_code;

namespace {

using views = std::vector<weft::view<float>>;

template <class On>
struct adding_lists {
  On on;
  tensor<float> storage{on, {100}, iota(100)};

  [[nodiscard]] weft::view<float> part(std::int64_t begin, std::int64_t end, std::int64_t step = 1) const {
    return storage.view().slice(0, begin, end, step);
  }
  void add(const views& out, const views& a, const views& b) const {
    weft::map(on, each(out), weft::plus{}, each(a), each(b));
  }
  void refuses(error_code code, const std::string& words, const views& out, const views& a, const views& b) const {
    check_error(code, words, [&] { add(out, a, b); });
    check_equal(storage.read(), iota(100));
  }
};

}  // namespace

TEST_ON_BOTH("lists must agree in length and in shapes") {
  const adding_lists<On> x{on};
  const views two{x.part(0, 4), x.part(4, 10)};
  x.refuses(error_code::bad_shape, "weft::map: input 1 has 1 members, but output has 2, so member 1 is missing", two,
            two, {x.part(0, 4)});
  x.refuses(error_code::bad_shape, "input 0 has 2 members, but output has 0", {}, two, two);
  x.refuses(error_code::bad_shape, "weft::map: member 1 of input 1 has shape (1), but member 1 of output has shape (6)",
            two, two, {x.part(20, 24), x.part(30, 31)});
  x.refuses(error_code::bad_shape, "member 1 of input 0 has shape (5)", two, {x.part(0, 4), x.part(4, 9)}, two);
  check_error(error_code::bad_shape, "input 1 has shape (4), but a view beside a list must have rank 0",
              [&] { weft::map(on, each(two), weft::plus{}, each(two), x.part(20, 24)); });
}

TEST_ON_BOTH("a member of an output overlaps nothing but the same member of an input") {
  const adding_lists<On> x{on};
  const views out{x.part(0, 4), x.part(4, 8), x.part(8, 12)}, other{x.part(20, 24), x.part(20, 24), x.part(22, 26)};
  x.refuses(error_code::overlap,
            "member 0 of output with shape (4) and strides (1) overlaps member 2 of output with shape (4)",
            {x.part(0, 4), x.part(8, 12), x.part(3, 7)}, other, other);
  const views tied{x.part(0, 4), x.part(4, 8), x.part(0, 4)};
  x.refuses(error_code::overlap, "overlaps member 2 of output", tied, tied, other);
  x.refuses(error_code::overlap, "member 0 of output with shape (4) and strides (1) overlaps member 1 of input 1", out,
            out, {other[0], out[0], out[2]});
  x.refuses(error_code::overlap, "member 2 of output with shape (4) and strides (1) overlaps member 2 of input 0", out,
            {out[0], out[1], out[2].flip(0)}, other);
  x.refuses(error_code::overlap, "member 1 of output with shape (4) and strides (0) overlaps itself",
            {out[0], x.part(4, 5).broadcast_to({4}), out[2]}, other, other);
  check_error(error_code::overlap, "member 0 of output with shape () and strides () overlaps input 1", [&] {
    const auto single = x.storage.view().select(0, 50);
    weft::map(on, each({single, x.part(0, 4)}), weft::plus{}, each({single, x.part(0, 4)}), single);
  });
  check_equal(x.storage.read(), iota(100));

  const views interleaved{x.part(0, 4, 2), x.part(1, 4, 2)};
  x.add(interleaved, interleaved, {interleaved[0], x.part(50, 52)});
  values expected = iota(100);
  expected[1] = 51, expected[2] = 4, expected[3] = 54;
  check_equal(x.storage.read(), expected);
}

TEST_ON_BOTH("a member with elements needs memory, aligned for its type") {
  const adding_lists<On> x{on};
  const views out{x.part(0, 4), x.part(4, 8)};
  auto* const odd = reinterpret_cast<float*>(reinterpret_cast<char*>(x.part(40, 44).data()) + 2);
  x.refuses(error_code::missing_argument, "member 1 of input 1 with shape (4) has a null pointer", out, out,
            {out[0], {nullptr, {4}}});
  x.refuses(error_code::invalid_argument, "member 1 of output is not aligned to the 4 bytes", {out[0], {odd, {4}}}, out,
            out);
  x.refuses(error_code::bad_shape, "member 1 of input 0 with shape (4) and strides (288230376151711744) overflows", out,
            {out[0], {out[1].data(), {4}, {std::int64_t{1} << 58}}}, out);
}

TEST_ON_BOTH("a reduction of lists has one result, apart from its members") {
  const adding_lists<On> x{on};
  const views list{x.part(0, 4), x.part(4, 8)};
  const auto total = x.storage.view().select(0, 50);
  const auto summing = [&](const weft::view<float>& out, const weft::axes& reduced, const views& in) {
    return [=] { weft::reduce(on, out, weft::max{}, reduced, each(in)); };
  };
  check_error(error_code::invalid_argument, "weft::reduce: a list is reduced over all_axes", summing(total, {0}, list));
  check_error(error_code::bad_shape, "output has shape (2), but reducing a list gives one element",
              summing(x.part(50, 52), weft::all_axes, list));
  check_error(error_code::overlap, "output with shape () and strides () overlaps member 1 of input 0",
              summing(x.storage.view().select(0, 5), weft::all_axes, list));
  check_error(error_code::bad_shape, "input 0 has no element in its 2 members",
              summing(total, weft::all_axes, {x.part(0, 0), x.part(4, 4)}));
  const auto vast = x.part(0, 1).broadcast_to({std::int64_t{1} << 51});
  check_error(error_code::bad_shape, "member 2 of input 0 with shape (4) brings the list to over 2^52 elements",
              summing(total, weft::all_axes, {vast, vast, list[0]}));
  check_equal(x.storage.read(), iota(100));
}

TEST_ON_BOTH("the 10,000 columns of a matrix are members that do not overlap, until one is there twice") {
  constexpr std::int64_t columns = 10'000;
  const tensor<float> matrix(on, {3, columns}, iota(3 * columns));
  views list;
  for (std::int64_t k = 0; k < columns; ++k) list.push_back(matrix.view().select(1, k * 7 % columns));
  weft::map(on, each(list), weft::plus{}, each(list), 1.0F);
  list.push_back(list[4321].slice(0, 1, 3));
  check_error(error_code::overlap, "member 4321 of output with shape (3) and strides (10000) overlaps member 10000 of",
              [&] { weft::map(on, each(list), weft::plus{}, each(list), 1.0F); });
  check_equal(matrix.read(), iota(3 * columns, 1));
}

GPU_TEST("a member that the executor cannot reach is named") {
  const adding_lists<weft::gpu> x{};
  const adding_lists<weft::host> y{};
  y.refuses(error_code::unreachable_memory, "member 1 of input 1 with shape (4) and strides (1) starts in GPU memory",
            {y.part(0, 4), y.part(4, 8)}, {y.part(0, 4), y.part(4, 8)}, {y.part(20, 24), x.part(0, 4)});
}
