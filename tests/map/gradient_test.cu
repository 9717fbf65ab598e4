// weft::gradient: each function against finite differences, PyTorch's values at kinks, and the kinds of input.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <weft/gradient.hpp>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "../support/tensor.hpp"

using namespace testing;

namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan_value = std::numeric_limits<double>::quiet_NaN();

// CUDA's own functions, for the forward in fp64.
namespace plain {
WEFT_HOST_DEVICE double rsqrt(double x) { return 1 / std::sqrt(x); }
WEFT_HOST_DEVICE double max(double a, double b) { return std::fmax(a, b); }
WEFT_HOST_DEVICE double min(double a, double b) { return std::fmin(a, b); }
}  // namespace plain

/// `x` and `y` after each compound assignment.
template <class T>
WEFT_HOST_DEVICE T assigned(T x, T y) {
  x += y;
  x *= x;
  x -= 2;
  x /= y;
  y *= 3;
  return x + y;
}

// Each formula, with a range of x in which it is smooth. y is between 1.1 and 1.4.
// clang-format off
#define EACH_FORMULA(X)                       \
  X(+x - y, -3, 3)                            \
  X(-x * y, -3, 3)                            \
  X(x / y, -3, 3)                             \
  X(2 - x / 3 + 0.5 / y * 1.5F, -3, 3)        \
  X(assigned(x, y), -3, 3)                    \
  X(erf(x / std::numbers::sqrt2_v<T>), -3, 3) \
  X(exp(x), -3, 3)                            \
  X(exp2(x), -3, 3)                           \
  X(expm1(x), -3, 3)                          \
  X(log(x), 0.1, 9)                           \
  X(log2(x), 0.1, 9)                          \
  X(log10(x), 0.1, 9)                         \
  X(log1p(x), -0.9, 9)                        \
  X(sqrt(x), 0.1, 9)                          \
  X(rsqrt(x), 0.1, 9)                         \
  X(cbrt(x), -9, -0.1)                        \
  X(sin(x), -7, 7)                            \
  X(cos(x), -7, 7)                            \
  X(tan(x), -1.3, 1.3)                        \
  X(asin(x), -0.9, 0.9)                       \
  X(acos(x), -0.9, 0.9)                       \
  X(atan(x), -5, 5)                           \
  X(sinh(x), -3, 3)                           \
  X(cosh(x), -3, 3)                           \
  X(tanh(x), -3, 3)                           \
  X(asinh(x), -5, 5)                          \
  X(acosh(x), 1.1, 5)                         \
  X(atanh(x), -0.9, 0.9)                      \
  X(erf(x), -3, 3)                            \
  X(erfc(x), -3, 3)                           \
  X(ldexp(x, 3), -3, 3)                       \
  X(floor(x), -3, 3)                          \
  X(ceil(x), -3, 3)                           \
  X(trunc(x), -3, 3)                          \
  X(round(x), -3, 3)                          \
  X(rint(x), -3, 3)                           \
  X(nearbyint(x), -3, 3)                      \
  X(pow(x, y), 0.1, 3)                        \
  X(pow(x, 2), -3, 3)                         \
  X(pow(x, 3), -3, 3)                         \
  X(pow(x, -4), -3, -0.5)                     \
  X(pow(2.5, x), -3, 3)                       \
  X(hypot(x, y), -3, 3)                       \
  X(atan2(x, y), -3, 3)                       \
  X(fmod(x, y), -7, 7)                        \
  X(remainder(x, y), -7, 7)                   \
  X(fma(x, y, x), -3, 3)                      \
  X(fma(2.0, 3.0, x), -3, 3)                  \
  X(abs(x), -3, 3)                            \
  X(fabs(x), -3, 3)                           \
  X(copysign(x, y), -3, 3)                    \
  X(copysign(y, x), -3, 3)                    \
  X(fdim(x, y), 0, 3)                         \
  X(fmax(x, y), 0, 3)                         \
  X(fmin(x, y), 0, 3)                         \
  X(max(x, y), 0, 3)                          \
  X(min(x, y), 0, 3)                          \
  X(weft::maximum{}(x, y), 0, 3)              \
  X(weft::minimum{}(x, y), 0, 3)              \
  X(weft::relu{}(x), -3, 3)                   \
  X(weft::plus{}(x, y), -3, 3)                \
  X(weft::minus{}(1, x), -3, 3)               \
  X(weft::multiplies{}(x, y), -3, 3)          \
  X(weft::divides{}(x, y), -3, 3)             \
  X(x < 0 ? 0.0F : x * y, -3, 3)              \
  X(x > y || 0 >= x ? x : y, -3, 3)           \
  X(x == y || x != x ? 0 : x, -3, 3)          \
  X(signbit(x) ? x : y, -3, 3)                \
  X(isnan(log(x)) ? x : y, -3, 3)             \
  X(isinf(1 / floor(x)) ? x : y, -3, 3)       \
  X(isfinite(1 / floor(x)) ? x : y, -3, 3)    \
  X(static_cast<int>(x) * y, -3, 3)           \
  X(x + sqrt(y), -3, 3)                       \
  X(sqrt(weft::relu{}(x)), -3, 3)             \
  X(x / (1 + exp(-x)) * y, -9, 9)
// clang-format on

struct formula {
  std::string text;
  double low, high;
};

const std::vector<formula> formulas{
#define AS_ROW(expression, low, high) {#expression, low, high},
    EACH_FORMULA(AS_ROW)
#undef AS_ROW
};

/// Formula number `which`, times `scale`. So the derivative by `scale` is the formula's value. Inlined in
/// each kernel, it would take a minute to compile.
struct any_formula {
  template <class T>
  __noinline__ WEFT_HOST_DEVICE T operator()(T x, T y, T scale, int which) const {
    using plain::rsqrt, plain::max, plain::min, std::abs, std::signbit, std::isnan, std::isinf, std::isfinite;
#define AS_CASE(expression, low, high) \
  if (which-- == 0) return scale * (expression);
    EACH_FORMULA(AS_CASE)
#undef AS_CASE
    return 0;
  }
};

struct three_gradients {
  values x, y, scale;
};

/// With a dy of 2 and a scale of a half.
template <class T, class On>
three_gradients gradients_of(const On& on, const std::string& text, const values& xs, const values& ys) {
  const auto found = std::ranges::find(formulas, text, &formula::text);
  REQUIRE(found != formulas.end());
  const weft::dims shape{std::ssize(xs)};
  const tensor<T> x(on, shape, xs), y(on, shape, ys), dx(on, shape), dy(on, shape), dscale(on, shape);
  weft::map(on, weft::outs(dx.view(), dy.view(), dscale.view()), weft::gradient(any_formula{}), 2, x.view(), y.view(),
            0.5F, static_cast<int>(found - formulas.begin()));
  return {dx.read(), dy.read(), dscale.read()};
}

/// The points are floats, and none is within the step of a kink.
template <class T, class On>
void check_finite_differences(const On& on, double tolerance) {
  constexpr double step = 1e-6;
  int which = 0;
  for (const formula& one : formulas) {
    INFO(one.text);
    const auto f = [&](double x, double y) { return any_formula{}(x, y, 1.0, which); };
    values xs, ys;
    three_gradients expected;
    for (int i = 0; i < 37; ++i) {
      const double x = xs.emplace_back(static_cast<float>(one.low + (one.high - one.low) * (i + 0.3713) / 37));
      const double y = ys.emplace_back(static_cast<float>(1.1 + 0.3 * (i * 7 % 37 + 0.2171) / 37));
      expected.x.push_back((f(x + step, y) - f(x - step, y)) / (2 * step));
      expected.y.push_back((f(x, y + step) - f(x, y - step)) / (2 * step));
      expected.scale.push_back(2 * f(x, y));
    }
    const three_gradients got = gradients_of<T>(on, one.text, xs, ys);
    check_near(got.x, expected.x, tolerance);
    check_near(got.y, expected.y, tolerance);
    check_near(got.scale, expected.scale, tolerance);
    ++which;
  }
}

struct point {
  const char* formula;
  double x, y, by_x, by_y;
};

template <class On>
void check_points(const On& on, std::initializer_list<point> points) {
  for (const point& one : points) {
    INFO(std::string(one.formula), " at ", one.x, ", ", one.y);
    for (const three_gradients& got : {gradients_of<float>(on, one.formula, {one.x}, {one.y}),
                                       gradients_of<double>(on, one.formula, {one.x}, {one.y})}) {
      check_near({got.x[0], got.y[0]}, {one.by_x, one.by_y}, 1e-6);
    }
  }
}

struct product_of_three {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b, T c) const {
    return a * b * c;
  }
};

struct squared_under_mask {
  template <class T>
  WEFT_HOST_DEVICE T operator()(bool hidden, T x, std::int64_t position, float scale, T shift) const {
    return hidden ? 0 : (x + shift) * x * position * scale;
  }
};

struct gated {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    return a < 0 ? T(0) : a * exp2(b);
  }
};

struct above_a_tenth {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    return x > 0.1 ? x : T{};
  }
};

template <class T>
constexpr auto epsilon = std::numeric_limits<T>::epsilon();

struct over_epsilon {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    return x / epsilon<T>;
  }
};

}  // namespace

TEST_ON_BOTH("the derivative of each function agrees with finite differences") {
  check_finite_differences<double>(on, 2e-8);
  check_finite_differences<float>(on, 1e-5);
}

// The values are those of torch.autograd.grad in PyTorch 2.13.
TEST_ON_BOTH("at a kink the derivative is PyTorch's") {
  check_points(on, {{"abs(x)", 0, 1, 0, 0},
                    {"fabs(x)", nan_value, 1, 0, 0},
                    {"weft::relu{}(x)", 0, 1, 0, 0},
                    {"weft::relu{}(x)", nan_value, 1, 1, 0},
                    {"fmax(x, y)", 1, 1, 1, 0},
                    {"fmax(x, y)", nan_value, 1, 0, 1},
                    {"fmax(x, y)", 1, nan_value, 1, 0},
                    {"fmin(x, y)", 1, 1, 1, 0},
                    {"fmin(x, y)", nan_value, 1, 0, 1},
                    {"fmin(x, y)", 1, nan_value, 1, 0},
                    {"max(x, y)", 1, 1, 0.5, 0.5},
                    {"min(x, y)", 1, 1, 0.5, 0.5},
                    {"weft::maximum{}(x, y)", 1, 1, 0.5, 0.5},
                    {"weft::maximum{}(x, y)", nan_value, 1, 1, 1},
                    {"weft::minimum{}(x, y)", 1, 1, 0.5, 0.5},
                    {"weft::minimum{}(x, y)", 1, nan_value, 1, 1},
                    {"pow(x, y)", 0, 0, 0, 0},
                    {"pow(x, y)", 0, 1, 1, 0},
                    {"pow(x, y)", 0, 2, 0, 0},
                    {"pow(x, y)", 0, 0.5, inf, 0},
                    {"pow(x, y)", 0, -1, -inf, -inf},
                    {"pow(x, y)", 2, 0, 0, std::log(2.0)},
                    {"pow(x, y)", -2, 2, -4, nan_value},
                    {"sqrt(x)", 0, 1, inf, 0},
                    {"rsqrt(x)", 0, 1, -inf, 0},
                    {"log(x)", 0, 1, inf, 0},
                    {"log(x)", -1, 1, -1, 0},
                    {"asin(x)", 1, 1, inf, 0},
                    {"acosh(x)", 1, 1, inf, 0},
                    {"atanh(x)", 1, 1, inf, 0},
                    {"tanh(x)", inf, 1, 0, 0},
                    {"erf(x)", -inf, 1, 0, 0},
                    {"floor(x)", 1, 1, 0, 0},
                    {"hypot(x, y)", 0, 0, nan_value, nan_value},
                    {"atan2(x, y)", 0, 0, 0, 0},
                    {"copysign(x, y)", 0, 1, 0, 0},
                    {"copysign(x, y)", 2, -0.0, -1, 0},
                    {"fmod(x, y)", 1, 1, 1, -1},
                    {"x / y", 2, 0, inf, -inf}});
}

TEST_ON_BOTH("an infinite slope by one input leaves the gradients of the others alone") {
  check_points(on, {{"x + sqrt(y)", 1, 0, 1, inf},
                    {"x + sqrt(y)", 1, -1, 1, nan_value},
                    {"exp(x)", 1000, nan_value, inf, 0},
                    {"-x * y", inf, 2, -2, -inf},
                    {"x < 0 ? 0.0F : x * y", -1, inf, 0, 0},
                    {"sqrt(weft::relu{}(x))", -1, 1, 0, 0}});

  const tensor<float> dy(on, {2}, {inf, nan_value}), da(on, {2}), db(on, {2});
  weft::map(on, weft::outs(da.view(), db.view()), weft::gradient(gated{}), dy.view(), -1.0F, 1.0F);
  check_equal(da.read(), {0, 0});
  check_equal(db.read(), {0, 0});
}

TEST_ON_BOTH("a sigmoid that is written plainly has its gradient where exp overflows") {
  const values xs{-1e4, -710, -100, -88.5, -80, -50, 100, 1e4};
  const three_gradients got = gradients_of<float>(on, "x / (1 + exp(-x)) * y", xs, filled(8, 1));
  check_near(got.x, {0, 0, 0, 0, 0, 0, 1, 1}, 1e-6);
  // In the tail the function is x exp(x).
  check_near({got.x[4] / (-79 * std::exp(-80.0)), got.x[5] / (-49 * std::exp(-50.0))}, {1, 1}, 1e-5);
}

TEST_ON_BOTH("a gradient has a member for each picked input, in the order that they are named") {
  const tensor<__half> a(on, {2}, {2, 3}), first(on, {2});
  const tensor<__nv_bfloat16> b(on, {2}, {5, 7}), second(on, {2});
  const tensor<float> dy(on, {2}, {1, -2});
  weft::map(on, weft::outs(first.view(), second.view()), weft::gradient<2, 0>(product_of_three{}), dy.view(), a.view(),
            b.view(), 0.5F);
  check_equal(first.read(), {10, -42});
  check_equal(second.read(), {2.5, -7});
}

HOST_TEST("a gradient is computed in double if any input that the functor takes by its template is") {
  const double fine = 1 + std::ldexp(1.0, -40);
  CHECK(weft::gradient<0>(product_of_three{})(1.0F, 2.0F, fine, 3.0F) == 3 * fine);
  static_assert(std::is_same_v<decltype(weft::gradient(weft::relu{})(1, 2.0F)), float>);
  const auto [by_a, by_b] = weft::gradient(weft::multiplies{})(fine, 2.0F, 4.0F);
  CHECK(by_a == 4 * fine);
  CHECK(by_b == 2 * fine);
}

TEST_ON_BOTH("a quotient that is a whole number is one in the gradient too") {
  values multiples, divisors, twice_the_quotients;
  for (int i = 1; i < 1000; ++i) {
    divisors.push_back(i);
    multiples.push_back(i * (i % 50));
    twice_the_quotients.push_back(2 * (i % 50));
  }
  check_equal(gradients_of<float>(on, "x / y", multiples, divisors).scale, twice_the_quotients);
}

HOST_TEST("a gradient takes the forward's branches, and sees its limits") {
  REQUIRE(above_a_tenth{}(0.1F) != 0);  // That float is a little more than the double.
  CHECK(weft::gradient(above_a_tenth{})(1.0F, 0.1F) == 1);
  CHECK(weft::gradient(above_a_tenth{})(1.0, 0.1) == 0);
  CHECK(weft::gradient(over_epsilon{})(1.0F, 1.0F) == 0x1p23F);
}

TEST_ON_BOTH("integers, bools and plain floats reach the functor as they are") {
  const tensor<bool> hidden(on, {3}, {0, 0, 1});
  const tensor<float> x(on, {3}, {4, 5, 6}), dx(on, {3});
  weft::map(on, dx.view(), weft::gradient<1>(squared_under_mask{}), 2.0F, hidden.view(), x.view(), weft::index(0), 3.0F,
            1.0F);
  check_equal(dx.read(), {0, 66, 0});

  const tensor<std::int8_t> counts(on, {3}, {1, -2, 3});
  weft::map(on, dx.view(), weft::gradient(weft::multiplies{}), 2.0F, counts.view(), x.view());
  check_equal(dx.read(), {2, -4, 6});
}

TEST_ON_BOTH("the gradient of a broadcast input is summed in the same map") {
  constexpr std::int64_t rows = 300;
  constexpr std::int64_t columns = 40;
  generator random(1);
  const values as = random_integers(random, rows * columns, -4, 4);
  const values dys = random_integers(random, rows * columns, -4, 4);
  const values bs = random_integers(random, columns, -2, 2);
  values das, dbs = filled(columns, 1);
  for (std::size_t i = 0; i < as.size(); ++i) {
    das.push_back(as[i] < 0 ? 0 : dys[i] * std::exp2(bs[i % columns]));
    dbs[i % columns] += das[i] * as[i] * std::log(2.0);
  }
  const tensor<__half> a(on, {rows, columns}, as), dy(on, {rows, columns}, dys), da(on, {rows, columns});
  const tensor<float> b(on, {columns}, bs), db(on, {columns}, filled(columns, 1));
  weft::map(on, weft::outs(da.view(), weft::reduce_into(weft::add_to(db.view()))), weft::gradient(gated{}), dy.view(),
            a.view(), b.view());
  check_equal(da.read(), das);
  check_near(db.read(), dbs, 2e-4);
}

TEST_ON_BOTH("the gradient of a choice is that of the chosen functor") {
  const tensor<float> a(on, {2}, {2, 3}), da(on, {2});
  const auto by_a = [&](int which) {
    weft::map(on, da.view(), weft::gradient<0>(weft::choose(which, weft::multiplies{}, weft::minus{}, gated{})), 2.0F,
              a.view(), 3.0F);
    return da.read();
  };
  check_equal(by_a(0), {6, 6});
  check_equal(by_a(1), {2, 2});
  check_near(by_a(2), {16, 16}, 1e-6);
}
