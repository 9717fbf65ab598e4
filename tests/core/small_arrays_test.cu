// Inputs that are read where they are needed: `along` of any element, and `per_group`.
#include <weft/normalize.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

template <class T>
struct triple {
  T a, b, c;
};

struct blend {
  template <class T>
  WEFT_HOST_DEVICE float operator()(float x, const triple<T>& t) const {
    return x * static_cast<float>(t.a) + static_cast<float>(t.b) - static_cast<float>(t.c);
  }
};

template <class T, class On>
void check_triples(const On& on, const dims& shape, std::int64_t axis, std::int64_t offset) {
  generator random(41);
  const values x = random_integers(random, size_of(shape), -4, 4);
  const values parts = random_integers(random, 3 * (shape[axis] + offset), 0, 9);
  const tensor<__half> in(on, shape, x);
  const tensor<__half> out(on, shape);
  const tensor<T> table(on, dims{std::ssize(parts)}, parts);
  const weft::view<const triple<T>> triples{reinterpret_cast<triple<T>*>(table.view().data()) + offset, {shape[axis]}};
  weft::map(on, out.view(), blend{}, in.view(), weft::along(axis, triples));
  values expected;
  for (std::int64_t i = 0; i < size_of(shape); ++i) {
    const std::int64_t first = 3 * (offset + (axis == 0 ? i / shape[1] : i % shape[1]));
    expected.push_back(x[i] * parts[first] + parts[first + 1] - parts[first + 2]);
  }
  check_equal(out.read(), expected);
}

struct distance_from {
  WEFT_HOST_DEVICE float operator()(float center, float x) const { return x - center; }
};

struct replace_center {
  struct result {
    float coefficient, center;
  };
  WEFT_HOST_DEVICE result operator()(float total) const { return {total, total}; }
};

}  // namespace

TEST_ON_BOTH("an along vector may hold structs of any size, aligned for wide loads or not") {
  for (const dims& shape : {dims{37, 64}, dims{40, 51}}) {
    for (const std::int64_t axis : {0, 1}) {
      for (const std::int64_t offset : {0, 1}) {
        check_triples<std::uint8_t>(on, shape, axis, offset);
        check_triples<float>(on, shape, axis, offset);
      }
    }
  }
}

TEST_ON_BOTH("only the reducer gets a per_group input, and a group's output may replace it") {
  generator random(42);
  for (const dims& shape : {dims{64, 128}, dims{3, 40'000}, dims{4000, 24}, dims{301, 7}, dims{33, 1001}}) {
    for (const std::int64_t kept : {0, 1}) {
      INFO(shown(shape), kept);
      const values x = random_integers(random, size_of(shape), -4, 4);
      const values centers = random_integers(random, shape[kept], -2, 2);
      const auto group_of = [&](std::int64_t i) { return kept == 0 ? i / shape[1] : i % shape[1]; };
      values totals(centers.size());
      for (std::int64_t i = 0; i < size_of(shape); ++i) totals[group_of(i)] += x[i] - centers[group_of(i)];
      values expected;
      for (std::int64_t i = 0; i < size_of(shape); ++i) expected.push_back(x[i] + totals[group_of(i)]);

      const tensor<float> data(on, shape, x);
      const tensor<float> center(on, dims{shape[kept]}, centers);
      weft::normalize(on, data.view(),
                      weft::summarize(weft::mapped(distance_from{}, weft::sum{}), {1 - kept},
                                      weft::per_group(center.view()), data.view()),
                      weft::per_group(weft::outs(center.view()), replace_center{}), weft::per_element(weft::plus{}));
      check_equal(data.read(), expected);
      check_equal(center.read(), totals);
    }
  }
}

HOST_TEST("a per_group input that varies within a group is refused") {
  const weft::host on{};
  const tensor<float> data(on, dims{2, 3});
  const tensor<float> per_column(on, dims{3});
  check_error(weft::error_code::bad_shape, "input 0 varies along axis 1", [&] {
    weft::normalize(on, data.view(),
                    weft::summarize(weft::mapped(distance_from{}, weft::sum{}), {1}, weft::per_group(per_column.view()),
                                    data.view()),
                    weft::per_element(weft::plus{}));
  });
  check_equal(data.read(), filled(6, 77));
}
