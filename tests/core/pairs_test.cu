// Elements that are two numbers: CUDA's pairs of halves, and complex numbers.
#include <cuComplex.h>

#include <complex>
#include <cstring>
#include <cuda/std/complex>
#include <weft/map.cuh>
#include <weft/normalize.cuh>
#include <weft/reduce.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

/// A tensor of `Pair`, which is filled and read as numbers of type `Part`.
template <class Pair, class Part>
struct paired {
  template <class On>
  paired(const On& on, const placement& place, const values& parts) : pairs(on, place, joined(parts), std::in_place) {}
  template <class On>
  paired(const On& on, const placement& place) : paired(on, place, filled(2 * size_of(place.shape), 77)) {}

  [[nodiscard]] weft::view<Pair> view() const { return pairs.view(); }

  [[nodiscard]] values read() const {
    const std::vector<Pair> all = pairs.elements();
    std::vector<Part> parts(2 * all.size());
    std::memcpy(static_cast<void*>(parts.data()), static_cast<const void*>(all.data()), all.size() * sizeof(Pair));
    return {parts.begin(), parts.end()};
  }

  static std::vector<Pair> joined(const values& from) {
    const std::vector<Part> parts(from.begin(), from.end());
    std::vector<Pair> all(parts.size() / 2);
    std::memcpy(static_cast<void*>(all.data()), parts.data(), all.size() * sizeof(Pair));
    return all;
  }

  tensor<Pair> pairs;
};

placement column_major(std::int64_t rows, std::int64_t columns) {
  return {{rows, columns}, {1, rows}, 0, rows * columns};
}

template <class Pair>
WEFT_HOST_DEVICE float part_of(const Pair& pair, int which) {
  return static_cast<float>(which == 0 ? pair.x : pair.y);
}

struct swap_and_add {
  template <class Pair>
  WEFT_HOST_DEVICE Pair operator()(Pair a, Pair b, Pair c) const {
    Pair result;
    result.x = part_of(a, 1) + part_of(b, 0) + part_of(c, 0);
    result.y = part_of(a, 0) + part_of(b, 1) + part_of(c, 1);
    return result;
  }
};

struct difference_of_parts {
  WEFT_HOST_DEVICE float operator()(__half2 pair) const { return part_of(pair, 0) - part_of(pair, 1); }
};

struct greatest_parts {
  WEFT_HOST_DEVICE static __half2 identity() { return __floats2half2_rn(-INFINITY, -INFINITY); }
  WEFT_HOST_DEVICE static __half2 step(__half2 best, __half2 pair) { return merge(best, pair); }
  WEFT_HOST_DEVICE static __half2 merge(__half2 a, __half2 b) {
    return __floats2half2_rn(fmaxf(part_of(a, 0), part_of(b, 0)), fmaxf(part_of(a, 1), part_of(b, 1)));
  }
};

struct add_to_parts {
  WEFT_HOST_DEVICE __half2 operator()(float added, __half2 pair) const {
    return __floats2half2_rn(part_of(pair, 0) + added, part_of(pair, 1) + added);
  }
};

template <class Pair, class Part, class On>
void check_map_of_pairs(const On& on) {
  constexpr std::int64_t rows = 70;
  constexpr std::int64_t columns = 200;
  generator random(1);
  const values as = random_integers(random, 2 * rows * columns, -50, 50);
  const values bs = random_integers(random, 2 * columns, -50, 50);
  values expected;
  for (std::size_t i = 0; i < as.size(); ++i) expected.push_back(as[i ^ 1U] + bs[i % bs.size()] + (i % 2 == 0 ? 1 : 2));
  const paired<Pair, Part> b(on, row_major({columns}), bs);
  for (const placement& place : {row_major({rows, columns}), column_major(rows, columns)}) {
    const paired<Pair, Part> a(on, place, as), y(on, row_major({rows, columns})),
        copied(on, row_major({rows, columns}));
    weft::map(on, y.view(), swap_and_add{}, a.view(), weft::along(1, b.view()), Pair{Part{1.0F}, Part{2.0F}});
    check_equal(y.read(), expected);
    weft::copy(on, copied.view(), a.view());
    check_equal(copied.read(), as);
  }
}

/// Along each axis of a matrix.
template <class Complex, class Part, class Reducer, class On>
void check_complex_total(const On& on) {
  const dims shape{64, 2048};
  generator random(1);
  const values parts = random_integers(random, 2 * size_of(shape), -50, 50);
  const paired<Complex, Part> z(on, row_major(shape), parts);
  for (const std::int64_t axis : {0, 1}) {
    const double divisor = std::is_same_v<Reducer, weft::mean> ? static_cast<double>(shape[axis]) : 1;
    values expected(2 * shape[1 - axis]);
    for (std::int64_t i = 0; i < std::ssize(parts); ++i) {
      expected[2 * (axis == 0 ? i / 2 % shape[1] : i / 2 / shape[1]) + i % 2] += parts[i] / divisor;
    }
    const paired<Complex, Part> total(on, row_major({shape[1 - axis]}));
    weft::reduce(on, total.view(), Reducer{}, {axis}, z.view());
    check_equal(total.read(), expected);
  }
}

}  // namespace

TEST_ON_BOTH("pairs of halves are elements of a map and a copy") {
  check_map_of_pairs<__half2, __half>(on);
  check_map_of_pairs<__nv_bfloat162, __nv_bfloat16>(on);
}

TEST_ON_BOTH("pairs of halves are constants along an axis") {
  const tensor<float> y(on, dims{2});
  weft::map(on, y.view(), difference_of_parts{}, weft::along(0, {__floats2half2_rn(5, 2), __floats2half2_rn(1, 7)}));
  check_equal(y.read(), {3, -6});
}

TEST_ON_BOTH("pairs of halves are elements of a reduction and a normalize, and a reducer's state") {
  const paired<__half2, __half> x(on, row_major({2, 4}), {1, 0, 5, 2, 3, 7, 9, 1, 0, 1, 0, 2, 0, 3, -1, 1});
  const paired<__half2, __half> best(on, row_major({2})), y(on, row_major({2, 4}));
  weft::reduce(on, best.view(), greatest_parts{}, {1}, x.view());
  check_equal(best.read(), {9, 7, 0, 3});
  weft::normalize(on, y.view(), weft::summarize(weft::mapped(difference_of_parts{}, weft::mean{}), {1}, x.view()),
                  weft::per_element(add_to_parts{}));
  check_equal(y.read(), {3, 2, 7, 4, 5, 9, 11, 3, -2, -1, -2, 0, -2, 1, -3, -1});
}

TEST_ON_BOTH("sum and mean take the complex numbers of each library") {
  check_complex_total<std::complex<float>, float, weft::sum>(on);
  check_complex_total<cuda::std::complex<double>, double, weft::mean>(on);
  check_complex_total<cuFloatComplex, float, weft::mean>(on);
}

TEST_ON_BOTH("a complex result is summed by an output that reduces") {
  using complex = cuda::std::complex<float>;
  const paired<complex, float> a(on, row_major({2}), {1, 2, 3, -1}), b(on, row_major({2}), {0, 1, 2, 2});
  const paired<complex, float> dot(on, row_major({}), {100, 200});
  weft::map(on, weft::reduce_into(weft::add_to(dot.view())), weft::multiplies{}, a.view(), b.view());
  check_equal(dot.read(), {106, 205});  // (1 + 2i) i + (3 - i) (2 + 2i) = 6 + 5i
}
