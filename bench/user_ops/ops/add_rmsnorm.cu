// RMSNorm after a residual connection: residual += x, and y = rms_norm(residual) * w.
#include <weft/normalize.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

struct square_of_sum {
  WEFT_HOST_DEVICE float operator()(float x, float r) const { return (x + r) * (x + r); }
};

struct inverse_root {
  WEFT_HOST_DEVICE float operator()(float mean_square) const { return 1 / sqrtf(mean_square + 1e-6F); }
};

struct apply {
  struct result {
    float y, residual;
  };
  WEFT_HOST_DEVICE result operator()(float rstd, float x, float r, float w) const {
    return {(x + r) * rstd * w, x + r};
  }
};

void add_rmsnorm(out<bf16> y, out<bf16> residual, in<bf16> x, in<bf16> w) {
  weft::normalize(on, weft::outs(y, residual),
                  weft::summarize(weft::mapped(square_of_sum{}, weft::mean{}), {-1}, x, residual),
                  weft::per_group(inverse_root{}), weft::per_element(apply{}, weft::along(-1, w)));
}

job make(i64 rows, i64 columns) {
  const auto x = tensor<bf16>({rows, columns});
  const auto residual = tensor<bf16>({rows, columns});
  const auto y = tensor<bf16>({rows, columns});
  const auto w = tensor<bf16>({columns});
  const auto run = [=] { add_rmsnorm(y, residual, x, w); };
  const auto check = [=] {
    const values xs = read(x);
    const values ws = read(w);
    values sums = read(residual);
    values ys(sums.size());
    for (i64 start = 0; start < rows * columns; start += columns) {
      double square_sum = 0;
      for (i64 i = start; i < start + columns; ++i) {
        sums[i] += xs[i];
        square_sum += sums[i] * sums[i];
      }
      const double root = std::sqrt(square_sum / static_cast<double>(columns) + 1e-6);
      for (i64 j = 0; j < columns; ++j) ys[start + j] = sums[start + j] * ws[j] / root;
    }
    run();
    expect("y", y, ys, {0.01, 1e-4});
    expect("residual", residual, sums, {0.01, 1e-4});
  };
  return {run, check};
}

cases list_cases() {
  cases list;
  list.checked.push_back({"add_rmsnorm", [] { return make(37, 4096); }});
  for (const weft::dims& shape :
       {weft::dims{8192, 4096}, {4096, 8192}, {32768, 768}, {2048, 16384}, {32, 4096}, {1, 8192}}) {
    const i64 bytes = shape[0] * shape[1] * 8;
    list.timed.push_back({with_shape("add_rmsnorm", shape), bytes, [=] { return make(shape[0], shape[1]); }});
  }
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
