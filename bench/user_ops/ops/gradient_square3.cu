// The gradient of y = 3x^2 from that formula.
#include <weft/gradient.hpp>
#include <weft/map.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct square3 {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    return 3 * x * x;
  }
};

template <class T>
void backward(out<T> dx, in<T> dy, in<T> x) {
  weft::map(on, dx, weft::gradient(square3{}), dy, x);
}

template <class T>
job make(const weft::dims& shape) {
  const auto x = tensor<T>(shape);
  const auto dy = tensor<T>(shape);
  const auto dx = tensor<T>(shape);
  const auto run = [=] { backward<T>(dx, dy, x); };
  const auto check = [=] {
    const values xs = read(x);
    values dxs = read(dy);
    for (i64 i = 0; i < x.size(); ++i) dxs[i] *= 6 * xs[i];
    run();
    expect("dx", dx, dxs, {0.01, 1e-6});
  };
  return {run, check};
}

template <class T>
void add_cases(cases& list, const std::string& name) {
  const weft::dims shape{5000, 5000};
  list.checked.push_back({name, [] { return make<T>({50, 77}); }});
  list.timed.push_back(
      {with_shape(name, shape), 3 * shape[0] * shape[1] * i64{sizeof(T)}, [=] { return make<T>(shape); }});
}

cases list_cases() {
  cases list;
  add_cases<float>(list, "gradient_square3_fp32");
  add_cases<bf16>(list, "gradient_square3_bf16");
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
