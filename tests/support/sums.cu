#include <weft/reduce.cuh>

#include "../../detail/cuda/runtime.hpp"
#include "sums.hpp"
#include "tensor.hpp"

namespace testing {
namespace {

__global__ void probe() {}

}  // namespace

void sum_all(const weft::gpu& on, const weft::view<float>& total, const weft::view<const float>& x) {
  weft::reduce(on, total, weft::sum{}, weft::all_axes, x);
}

void sum_all(const weft::host& on, const weft::view<float>& total, const weft::view<const float>& x) {
  weft::reduce(on, total, weft::sum{}, weft::all_axes, x);
}

double sum_to_999(std::int64_t rows) {
  const tensor<float> x(weft::gpu{}, {1000}, iota(1000));
  const tensor<float> total(weft::gpu{}, weft::dims{});
  sum_all(weft::gpu{}, total.view(), x.view().broadcast_to({rows, 1000}));
  return total.read()[0] / static_cast<double>(rows);
}

bool has_clusters() { return weft::detail::facts_for(reinterpret_cast<const void*>(probe), "test").architecture >= 90; }

}  // namespace testing
