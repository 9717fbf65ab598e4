// dx and dw of RMSNorm. dw is a reduction over the other axis, so it reads dy and x again.
#include <weft/normalize.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct product {
  WEFT_HOST_DEVICE float operator()(float a, float b, float c) const { return a * b * c; }
};

struct terms {
  float rstd, slope;
};

struct make_terms {
  WEFT_HOST_DEVICE terms operator()(float mean, float rstd) const { return {rstd, mean * rstd * rstd * rstd}; }
};

struct apply {
  WEFT_HOST_DEVICE float operator()(terms t, float dy, float x, float w) const { return dy * w * t.rstd - x * t.slope; }
};

void rmsnorm_backward(out<bf16> dx, out<float> dw, in<bf16> dy, in<bf16> x, in<bf16> w, in<float> rstd) {
  weft::reduce(on, weft::add_to(dw), weft::mapped(product{}, weft::sum{}), {0}, dy, x, weft::along(0, rstd));
  weft::normalize(on, dx, weft::summarize(weft::mapped(product{}, weft::mean{}), {1}, dy, x, weft::along(1, w)),
                  weft::per_group(make_terms{}, rstd), weft::per_element(apply{}));
}

job make(i64 rows, i64 columns) {
  const auto x = tensor<bf16>({rows, columns});
  const auto dy = tensor<bf16>({rows, columns});
  const auto dx = tensor<bf16>({rows, columns});
  const auto w = tensor<bf16>({columns});
  const auto dw = tensor<float>({columns});
  const auto rstd = tensor<float>({rows}, 1, 1.3);
  const auto run = [=] { rmsnorm_backward(dx, dw, dy, x, w, rstd); };
  const auto check = [=] {
    const values xs = read(x);
    const values dys = read(dy);
    const values ws = read(w);
    const values rstds = read(rstd);
    values dws = read(dw);
    values dxs(xs.size());
    for (i64 i = 0; i < rows; ++i) {
      const i64 start = i * columns;
      const auto normalized = [&](i64 j) { return xs[start + j] * rstds[i]; };
      double mean = 0;
      for (i64 j = 0; j < columns; ++j) {
        mean += dys[start + j] * ws[j] * normalized(j) / static_cast<double>(columns);
        dws[j] += dys[start + j] * normalized(j);
      }
      for (i64 j = 0; j < columns; ++j) dxs[start + j] = rstds[i] * (dys[start + j] * ws[j] - normalized(j) * mean);
    }
    run();
    expect("dx", dx, dxs, {0.01, 1e-4});
    expect("dw", dw, dws, {1e-4, 1e-4});
  };
  return {run, check};
}

cases list_cases() {
  cases list;
  list.checked.push_back({"rmsnorm_backward", [] { return make(37, 4096); }});
  for (const weft::dims& shape : {weft::dims{8192, 4096}, {32768, 768}, {262144, 128}}) {
    list.timed.push_back({.name = with_shape("rmsnorm_backward", shape),
                          .bytes = shape[0] * shape[1] * 6,
                          .make = [=] { return make(shape[0], shape[1]); },
                          .in_summary = false});
  }
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
