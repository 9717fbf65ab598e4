// A heat step on the interior of a square, from five slices of one field.
#include <weft/map.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct heat {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T center, T north, T south, T west, T east) const {
    return center + T(0.125) * (north + south + west + east - 4 * center);
  }
};

template <class T>
void heat_step(out<T> y, out<T> x) {
  const auto at = [](out<T> field, i64 i, i64 j) {
    return field.slice(0, 1 + i, field.extent(0) - 1 + i).slice(1, 1 + j, field.extent(1) - 1 + j);
  };
  weft::map(on, at(y, 0, 0), heat{}, at(x, 0, 0), at(x, -1, 0), at(x, 1, 0), at(x, 0, -1), at(x, 0, 1));
}

template <class T>
job make(i64 side) {
  const auto x = tensor<T>({side, side});
  const auto y = tensor<T>({side, side});
  const auto run = [=] { heat_step(y, x); };
  const auto check = [=] {
    const values xs = read(x);
    values ys = read(y);
    for (i64 i = 1; i < side - 1; ++i) {
      for (i64 j = 1; j < side - 1; ++j) {
        const i64 at = i * side + j;
        ys[at] = xs[at] + 0.125 * (xs[at - side] + xs[at + side] + xs[at - 1] + xs[at + 1] - 4 * xs[at]);
      }
    }
    run();
    expect("y", y, ys, {1e-5, 1e-6});
  };
  return {run, check};
}

cases list_cases() {
  cases list;
  list.checked.push_back({"stencil_fp32", [] { return make<float>(130); }});
  list.checked.push_back({"stencil_fp64", [] { return make<double>(130); }});
  for (const i64 side : {8192, 8194}) {
    const weft::dims shape{side, side};
    list.timed.push_back({with_shape("stencil_fp32", shape), side * side * 8, [=] { return make<float>(side); }});
    list.timed.push_back({with_shape("stencil_fp64", shape), side * side * 16, [=] { return make<double>(side); }});
  }
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
