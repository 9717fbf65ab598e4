// Lookups in a table, as an input of each verb.
#include <cstdint>
#include <limits>
#include <weft/normalize.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;
using weft::error_code;

namespace {

struct as_it_is {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    return x;
  }
};

struct pixel {
  std::uint8_t red, green, blue;
};
struct brightness {
  WEFT_HOST_DEVICE int operator()(pixel one) const { return one.red + one.green + one.blue; }
};

struct margin {
  struct result {
    float peak, below_peak;
  };
  WEFT_HOST_DEVICE result operator()(float peak, float chosen) const { return {peak, peak - chosen}; }
};
struct shift_and_add {
  WEFT_HOST_DEVICE float operator()(float peak, float x, float looked_up) const { return x - peak + looked_up; }
};

values rows_of(const values& table, std::int64_t width, const values& ids) {
  values rows;
  for (const double id : ids) {
    const bool is_there = id >= 0 && id * static_cast<double>(width) < static_cast<double>(table.size());
    for (std::int64_t j = 0; j < width; ++j)
      rows.push_back(is_there ? table[static_cast<std::int64_t>(id) * width + j] : 0);
  }
  return rows;
}

}  // namespace

TEST_ON_BOTH("take picks rows, columns or single elements") {
  const tensor<float> table(on, {2, 3}, {10, 11, 12, 20, 21, 22});
  const auto taken = [&](const dims& shape, std::int64_t axis, const dims& index_shape, const values& indices) {
    const tensor<float> y(on, shape);
    const tensor<int> ids(on, index_shape, indices);
    weft::map(on, y.view(), as_it_is{}, weft::take(table.view(), axis, ids.view()));
    return y.read();
  };
  check_equal(taken({3, 3}, 0, {3, 1}, {1, 1, 0}), {20, 21, 22, 20, 21, 22, 10, 11, 12});
  check_equal(taken({2, 4}, -1, {4}, {2, 0, 0, 1}), {12, 10, 10, 11, 22, 20, 20, 21});
  check_equal(taken({2, 1}, 1, {2, 1}, {2, 0}), {12, 20});
  check_equal(taken({2, 3}, 0, {2, 3}, {0, 1, 0, 1, 1, 0}), {10, 21, 12, 20, 21, 12});
  check_equal(taken({1, 3}, 0, {}, {1}), {20, 21, 22});
  check_equal(taken({2, 1, 3}, 0, {2, 1, 1}, {1, 0}), {20, 21, 22, 10, 11, 12});
}

TEST_ON_BOTH("an index that the table does not have gives 0") {
  using limits = std::numeric_limits<std::int64_t>;
  const tensor<float> table(on, {2, 4}, iota(8, 1)), y(on, dims{6, 4});
  const tensor<std::int64_t> ids(on, row_major({6, 1}), {-1, 2, limits::min(), limits::max(), std::int64_t{1} << 32, 1},
                                 std::in_place);
  weft::map(on, y.view(), as_it_is{}, weft::take(table.view(), 0, ids.view()));
  check_equal(y.read(), rows_of(iota(8, 1), 4, {-1, -1, -1, -1, -1, 1}));
  weft::map(on, y.view(), weft::plus{}, weft::take(weft::view<const float>{nullptr, {0, 4}}, 0, ids.view()), 1);
  check_equal(y.read(), filled(24, 1));
}

TEST_ON_BOTH("rows are taken at every length and alignment, by a map and by a reduction") {
  generator random(61);
  for (const std::int64_t width : {1, 7, 8, 20, 64, 100, 197, 264, 1000}) {
    for (const std::int64_t skip : {0, 1, 4}) {
      const std::int64_t tokens = pick(random, 1, 300'000 / width / (skip + 1)), pitch = width + skip;
      const values entries = random_integers(random, 9 * width, -4, 4),
                   indices = random_integers(random, tokens, -1, 9);
      const tensor<__half> table(on, placement{{9, width}, {pitch, 1}, skip, 9 * pitch + skip}, entries);
      const tensor<int> ids(on, {tokens, 1}, indices);
      const tensor<__half> y(on, dims{tokens, width});
      const tensor<float> down(on, dims{width}), along(on, dims{tokens});
      const auto rows = weft::take(table.view(), 0, ids.view());
      INFO(weft::explain_map(on, y.view(), as_it_is{}, rows));
      weft::map(on, y.view(), as_it_is{}, rows);
      weft::reduce(on, down.view(), weft::sum{}, {0}, rows);
      weft::reduce(on, along.view(), weft::sum{}, {1}, rows);
      const values expected = rows_of(entries, width, indices);
      values columns(width), totals(tokens);
      for (std::size_t i = 0; i < expected.size(); ++i)
        columns[i % width] += expected[i], totals[i / width] += expected[i];
      check_equal(y.read(), expected);
      check_equal(down.read(), columns);
      check_equal(along.read(), totals);
    }
  }
}

TEST_ON_BOTH("a table may hold structs") {
  const tensor<pixel> palette(on, row_major({2}), {{1, 2, 3}, {10, 20, 30}}, std::in_place);
  const tensor<unsigned> ids(on, {5}, {1, 0, 2, 1, 4e9});
  const tensor<int> y(on, dims{5});
  weft::map(on, y.view(), brightness{}, weft::take(palette.view(), 0, ids.view()));
  check_equal(y.read(), {60, 6, 0, 60, 0});
}

TEST_ON_BOTH("a normalize takes from a table for each group and for each element") {
  generator random(62);
  for (const dims& shape : {dims{50, 256}, dims{33, 197}, dims{3, 70'001}}) {
    for (const placement& place : {row_major(shape), channels_last({1, shape[0], shape[1]})}) {
      const std::int64_t rows = shape[0], width = shape[1];
      const values x = random_integers(random, rows * width, -99, 99),
                   entries = random_integers(random, 4 * width, -9, 9);
      const values labels = random_integers(random, rows, -1, width), kinds = random_integers(random, rows, 0, 4);
      const tensor<float> data(on, place, x), table(on, {4, width}, entries), y(on, place), margins(on, dims{rows});
      const tensor<int> label_ids(on, {rows, 1}, labels), kind_ids(on, {rows, 1}, kinds);
      const auto matrix = [](const weft::view<float>& of) { return of.rank() == 3 ? of.select(0, 0) : of; };
      const weft::view<float> logits = matrix(data.view());
      weft::normalize(on, matrix(y.view()), weft::summarize(weft::max{}, {1}, logits),
                      weft::per_group(weft::outs(margins.view()), margin{}, weft::take(logits, 1, label_ids.view())),
                      weft::per_element(shift_and_add{}, weft::take(table.view(), 0, kind_ids.view())));
      values expected = rows_of(entries, width, kinds), below(rows);
      for (std::int64_t i = 0; i < rows; ++i) {
        const double* const row = x.data() + i * width;
        const double peak = *std::max_element(row, row + width);
        const auto label = static_cast<std::int64_t>(labels[i]);
        below[i] = peak - (label >= 0 && label < width ? row[label] : 0);
        for (std::int64_t j = 0; j < width; ++j) expected[i * width + j] += row[j] - peak;
      }
      check_equal(margins.read(), below);
      check_equal(y.read(), expected);
    }
  }
}

TEST_ON_BOTH("a take that does not fit, or that an output overlaps, is refused before anything is written") {
  const tensor<int> both(on, {4, 6}, iota(24)), ids(on, {4, 1}, {0, 1, 2, 3}), y(on, dims{4, 3});
  const weft::view<int> left = both.view().slice(1, 0, 3), right = both.view().slice(1, 3, 6);
  const auto refuses = [&](error_code code, const char* words, const weft::view<int>& out, const weft::view<int>& table,
                           std::int64_t axis, const weft::view<int>& indices) {
    check_error(code, words, [&] { weft::map(on, out, as_it_is{}, weft::take(table, axis, indices)); });
  };
  refuses(error_code::overlap, "the table of input 0", left, left, 0, ids.view());
  refuses(error_code::overlap, "the table of input 0", left.slice(0, 3, 4), left, 0, ids.view().slice(0, 0, 1));
  refuses(error_code::overlap, "the indices of input 0", left, right, 0, left);
  refuses(error_code::invalid_argument, "axis 2", y.view(), left, 2, ids.view());
  refuses(error_code::bad_shape, "do not broadcast against a table", y.view(), left, 0, right.slice(1, 0, 2));
  refuses(error_code::bad_shape, "input 0 with shape", y.view(), both.view(), 0, ids.view());
  refuses(error_code::missing_argument, "the table of input 0", y.view(), {nullptr, {4, 3}}, 0, ids.view());
  refuses(error_code::missing_argument, "the indices of input 0", y.view(), left, 0, {nullptr, {4, 1}});
  check_equal(both.read(), iota(24));
  check_equal(y.read(), filled(12, 77));

  weft::map(on, right, as_it_is{}, weft::take(left, 0, ids.view().flip(0)));
  CHECK(both.read()[3] == 18);
}
