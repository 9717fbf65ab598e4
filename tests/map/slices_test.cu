// Maps over slices that are shifted or take every second element, and over views of several widths.
#include <weft/map.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

struct five_points {
  WEFT_HOST_DEVICE float operator()(float center, float north, float south, float west, float east, float row_weight,
                                    std::int64_t column) const {
    return center * row_weight + north - south + 2 * west - 3 * east + static_cast<float>(column % 5);
  }
};

struct rotate {
  struct result {
    float a, b;
  };
  WEFT_HOST_DEVICE result operator()(float a, float b, float cosine, float sine) const {
    return {a * cosine - b * sine, b * cosine + a * sine};
  }
};

template <class On>
void check_plan(const std::string& plan, const char* words) {
  INFO(plan);
  if (std::is_same_v<On, weft::gpu>) CHECK(plan.find(words) != std::string::npos);
}

template <class T, class On>
void check_stencil(const On& on, std::int64_t rows, std::int64_t columns) {
  generator random(columns);
  const values x = random_integers(random, rows * columns, -9, 9);
  const values weights = random_integers(random, rows - 2, -3, 3);
  const tensor<T> in(on, {rows, columns}, x), out(on, dims{rows, columns});
  const tensor<float> row_weights(on, {rows - 2, 1}, weights);
  const auto at = [&](const tensor<T>& of, std::int64_t i, std::int64_t j) {
    return of.view().slice(0, 1 + i, rows - 1 + i).slice(1, 1 + j, columns - 1 + j);
  };
  const auto with_arguments = [&](const auto& verb) {
    return verb(on, at(out, 0, 0), five_points{}, at(in, 0, 0), at(in, -1, 0), at(in, 1, 0), at(in, 0, -1),
                at(in, 0, 1), row_weights.view(), weft::index(1));
  };
  INFO(rows, " x ", columns);
  const std::string plan = with_arguments([](const auto&... all) { return weft::explain_map(all...); });
  check_plan<On>(plan, "output: 16-byte accesses");
  with_arguments([](const auto&... all) { weft::map(all...); });

  values expected = filled(rows * columns, 77);
  for (std::int64_t i = 1; i < rows - 1; ++i) {
    for (std::int64_t j = 1, k = i * columns + 1; j < columns - 1; ++j, ++k) {
      expected[k] = x[k] * weights[i - 1] + x[k - columns] - x[k + columns] + 2 * x[k - 1] - 3 * x[k + 1] +
                    static_cast<double>((j - 1) % 5);
    }
  }
  check_equal(out.read(), expected);
}

/// In place, on the columns `first` + 2 j and 1 - `first` + 2 j of some heads. The columns start at `skip`.
template <class T, class On>
std::string check_rotation(const On& on, std::int64_t tokens, std::int64_t first, std::int64_t skip) {
  constexpr std::int64_t heads = 5, pairs = 24, width = 2 * pairs + 16;
  generator random(tokens);
  values x = random_integers(random, tokens * heads * width, -9, 9);
  const values cosines = random_integers(random, tokens * pairs, -3, 3);
  const values sines = random_integers(random, tokens * pairs, -3, 3);
  const tensor<T> data(on, {tokens, heads, width}, x);
  const tensor<float> cosine(on, {tokens, 1, pairs}, cosines), sine(on, {tokens, 1, pairs}, sines);
  const auto every_second = [&](std::int64_t from) { return data.view().slice(2, skip + from, skip + 2 * pairs, 2); };
  const auto a = every_second(first), b = every_second(1 - first);
  const std::string plan = weft::explain_map(on, weft::outs(a, b), rotate{}, a, b, cosine.view(), sine.view());
  weft::map(on, weft::outs(a, b), rotate{}, a, b, cosine.view(), sine.view());

  for (std::int64_t row = 0; row < tokens * heads; ++row) {
    for (std::int64_t j = 0; j < pairs; ++j) {
      double& p = x[row * width + skip + 2 * j + first];
      double& q = x[row * width + skip + 2 * j + 1 - first];
      const std::int64_t entry = row / heads * pairs + j;
      std::tie(p, q) = std::pair{p * cosines[entry] - q * sines[entry], q * cosines[entry] + p * sines[entry]};
    }
  }
  INFO(plan);
  check_equal(data.read(), x);
  return plan;
}

}  // namespace

TEST_ON_BOTH("a stencil of shifted slices runs as vectors, whatever its rows' alignment") {
  for (const std::int64_t columns : {512, 513, 514, 516, 1030}) {
    for (const std::int64_t rows : {3, 4, 7, 37}) {
      check_stencil<float>(on, rows, columns);
      check_stencil<__half>(on_tiny_grid(on), rows, columns);
    }
  }
  for (const std::int64_t side : {1600, 1601, 1602}) check_stencil<__half>(on, side, side);
}

TEST_ON_BOTH("even and odd columns share their vectors, and wider tables leave them 16 bytes") {
  for (const std::int64_t tokens : {1, 33, 12'000}) {
    for (const std::int64_t first : {0, 1}) {
      const std::string plan = check_rotation<__half>(on, tokens, first, 8);
      check_plan<On>(plan, "interleaves");
      check_plan<On>(plan, "vectors of 8");
    }
  }
  check_plan<On>(check_rotation<float>(on_tiny_grid(on), 100, 0, 4), "interleaves");
  for (const std::int64_t skip : {1, 2, 4}) check_rotation<__half>(on, 33, 0, skip);
}

TEST_ON_BOTH("a plan for views that interleave is not used for others with the same strides and alignment") {
  generator random(3);
  constexpr std::int64_t count = 4096;
  const values x = random_integers(random, 2 * count + 64, -9, 9);
  const tensor<__half> in(on, {2 * count + 64}, x), out(on, dims{count});
  for (const std::int64_t distance : {1, 17, 1}) {
    weft::map(on, out.view(), weft::minus{}, in.view().slice(0, 0, 2 * count, 2),
              in.view().slice(0, distance, distance + 2 * count, 2));
    values expected;
    for (std::int64_t i = 0; i < count; ++i) expected.push_back(x[2 * i] - x[2 * i + distance]);
    check_equal(out.read(), expected);
  }
}
