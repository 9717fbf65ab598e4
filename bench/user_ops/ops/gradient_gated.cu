// Both gradients of y = a * sigmoid(a * b) from that formula, where b has a value for each channel.
#include <weft/gradient.hpp>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct swish {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    using std::exp;
    return a / (1 + exp(-a * b));
  }
};

template <class T>
void backward(out<T> da, out<T> db, in<T> dy, in<T> a, in<T> b) {
  weft::map(on, weft::outs(da, weft::reduce_into(db)), weft::gradient(swish{}), dy, a, b);
}

/// The shape is (samples, channels, pixels). With one pixel, the channels are last in memory.
template <class T>
job make(const weft::dims& shape) {
  const i64 channels = shape[1];
  const auto a = tensor<T>(shape);
  const auto dy = tensor<T>(shape);
  const auto da = tensor<T>(shape);
  const auto b = tensor<T>({channels, 1});
  const auto db = tensor<T>({channels, 1});
  const auto run = [=] { backward<T>(da, db, dy, a, b); };
  const auto check = [=] {
    const values as = read(a);
    const values bs = read(b);
    values das = read(dy);
    values dbs(channels);
    for (i64 i = 0; i < a.size(); ++i) {
      const i64 channel = i / shape[2] % channels;
      const double s = 1 / (1 + std::exp(-as[i] * bs[channel]));
      dbs[channel] += das[i] * as[i] * as[i] * s * (1 - s);
      das[i] *= s + as[i] * bs[channel] * s * (1 - s);
    }
    run();
    expect("da", da, das, {0.01, 1e-4});
    expect("db", db, dbs, {0.01, 1e-3});
  };
  return {run, check};
}

template <class T>
void add_cases(cases& list, const std::string& name) {
  list.checked.push_back({name, [] { return make<T>({3, 5, 784}); }});
  list.checked.push_back({name + "_channels_last", [] { return make<T>({300, 256, 1}); }});
  for (const weft::dims& shape : {weft::dims{64, 256, 3136}, weft::dims{16384, 4096, 1}}) {
    const i64 bytes = 3 * shape[0] * shape[1] * shape[2] * i64{sizeof(T)};
    list.timed.push_back({with_shape(name, shape), bytes, [=] { return make<T>(shape); }});
  }
}

cases list_cases() {
  cases list;
  add_cases<float>(list, "gradient_gated_fp32");
  add_cases<bf16>(list, "gradient_gated_bf16");
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
