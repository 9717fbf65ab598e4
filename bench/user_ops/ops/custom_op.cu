// y = a * sigmoid(a * b), where either may broadcast, and both gradients, for three run-time dtypes.
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

WEFT_HOST_DEVICE inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }

struct swish {
  WEFT_HOST_DEVICE float operator()(float a, float b) const { return a * sigmoid(a * b); }
};

struct by_a {
  WEFT_HOST_DEVICE float operator()(float dy, float a, float b) const {
    const float s = sigmoid(a * b);
    return dy * (s + a * b * s * (1 - s));
  }
};

struct by_b {
  WEFT_HOST_DEVICE float operator()(float dy, float a, float b) const {
    const float s = sigmoid(a * b);
    return dy * a * a * s * (1 - s);
  }
};

void forward(weft::any_view y, weft::any_const_view a, weft::any_const_view b) {
  weft::dispatch<float, __half, bf16>(y.dtype(),
                                      [&]<class T>() { weft::map(on, y.as<T>(), swish{}, a.as<T>(), b.as<T>()); });
}

void backward(weft::any_view da, weft::any_view db, weft::any_const_view dy, weft::any_const_view a,
              weft::any_const_view b) {
  weft::dispatch<float, __half, bf16>(dy.dtype(), [&]<class T>() {
    weft::reduce(on, da.as<T>(), weft::mapped(by_a{}, weft::sum{}), weft::broadcast_axes, dy.as<T>(), a.as<T>(),
                 b.as<T>());
    weft::reduce(on, db.as<T>(), weft::mapped(by_b{}, weft::sum{}), weft::broadcast_axes, dy.as<T>(), a.as<T>(),
                 b.as<T>());
  });
}

enum class directions { forward, backward, both };

template <class T>
job make(const weft::dims& shape, directions wanted) {
  const i64 channels = shape[1];
  const auto a = tensor<T>(shape);
  const auto y = tensor<T>(shape);
  const auto dy = tensor<T>(shape);
  const auto da = tensor<T>(shape);
  const auto b = tensor<T>({channels, 1});
  const auto db = tensor<T>({channels, 1});
  const auto run = [=] {
    if (wanted != directions::backward) forward(y, a, b);
    if (wanted != directions::forward) backward(da, db, dy, a, b);
  };
  const auto check = [=] {
    const auto exact = [](double u, double v) { return u / (1 + std::exp(-u * v)); };
    constexpr double step = 1e-5;  // of the central differences
    const values as = read(a);
    const values bs = read(b);
    const values dys = read(dy);
    values ys(as.size());
    values das(as.size());
    values dbs(channels);
    for (i64 i = 0; i < a.size(); ++i) {
      const i64 channel = i / shape[2] % channels;
      const double u = as[i];
      const double v = bs[channel];
      ys[i] = exact(u, v);
      das[i] = dys[i] * (exact(u + step, v) - exact(u - step, v)) / (2 * step);
      dbs[channel] += dys[i] * (exact(u, v + step) - exact(u, v - step)) / (2 * step);
    }
    run();
    expect("y", y, ys, {0.01, 1e-4});
    expect("da", da, das, {0.01, 1e-4});
    expect("db", db, dbs, {0.01, 1e-3});
  };
  return {run, check};
}

template <class T>
void add_cases(cases& list, const std::string& type) {
  const weft::dims shape{64, 256, 3136};
  const i64 tensor_bytes = shape[0] * shape[1] * shape[2] * i64{sizeof(T)};
  list.checked.push_back({"custom_" + type, [] { return make<T>({3, 5, 49}, directions::both); }});
  list.timed.push_back({.name = with_shape("custom_forward_" + type, shape), .bytes = 2 * tensor_bytes, .make = [=] {
                          return make<T>(shape, directions::forward);
                        }});
  list.timed.push_back({.name = with_shape("custom_backward_" + type, shape),
                        .bytes = 3 * tensor_bytes,
                        .make = [=] { return make<T>(shape, directions::backward); },
                        .in_summary = false});
}

cases list_cases() {
  cases list;
  add_cases<float>(list, "fp32");
  add_cases<__half>(list, "fp16");
  add_cases<bf16>(list, "bf16");
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
