// CUB's device-wide calls, for the cases that they can express: dense maps, whole-tensor sums, and sums of rows.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/transform_output_iterator.h>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_transform.cuh>
#include <stdexcept>
#include <weft/functors.hpp>

#include "functors.hpp"
#include "ops.hpp"

namespace bench {
namespace {

using bf16 = __nv_bfloat16;

void must(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class F, class Out>
struct in_float {
  template <class... Ts>
  __host__ __device__ Out operator()(Ts... values) const {
    return static_cast<Out>(F{}(static_cast<float>(values)...));
  }
};

template <class T>
struct times {
  T factor;
  __host__ __device__ T operator()(T x) const { return x * factor; }
};

struct error_at {
  const float* a;
  const float* b;
  __host__ __device__ float operator()(int i) const { return squared_error::step(0, a[i], b[i]); }
};

template <class F, class Out, class A, class B>
void binary(const call& c) {
  must(cub::DeviceTransform::Transform(cuda::std::tuple{c.in<A>(0).data(), c.in<B>(1).data()}, c.out<Out>().data(),
                                       c.out<Out>().size(), in_float<F, Out>{}, c.on.stream()));
}

void unary(const call& c) {
  must(cub::DeviceTransform::Transform(c.in<float>().data(), c.out<float>().data(), c.out<float>().size(), square3{},
                                       c.on.stream()));
}

template <class In, class Out>
void sum_all(const call& c, In in, Out out) {
  std::size_t bytes = c.scratch_bytes;
  must(cub::DeviceReduce::Reduce(c.scratch, bytes, in, out, static_cast<int>(c.inputs.at(0).size()),
                                 cuda::std::plus<>{}, 0.0F, c.on.stream()));
}

void mean(const call& c) {
  const times<float> scale{1.0F / static_cast<float>(c.in<float>().size())};
  sum_all(c, c.in<float>().data(), thrust::make_transform_output_iterator(c.out<float>().data(), scale));
}

void sum_squared_errors(const call& c) {
  const error_at error{c.in<float>(0).data(), c.in<float>(1).data()};
  sum_all(c, thrust::make_transform_iterator(thrust::counting_iterator<int>{0}, error), c.out<float>().data());
}

template <class T>
void sum_rows(const call& c) {
  const weft::view<T> x = c.in<T>();
  const auto starts =
      thrust::make_transform_iterator(thrust::counting_iterator<int>{0}, times<int>{static_cast<int>(x.extent(1))});
  std::size_t bytes = c.scratch_bytes;
  must(cub::DeviceSegmentedReduce::Reduce(c.scratch, bytes, x.data(), c.out<T>().data(), static_cast<int>(x.extent(0)),
                                          starts, starts + 1, in_float<weft::plus, float>{}, 0.0F, c.on.stream()));
}

}  // namespace

op_table cub_ops() {
  return {{"cub_square3", unary},
          {"cub_square3_grad", binary<square3_grad, float, float, float>},
          {"cub_add_bf16", binary<weft::plus, bf16, bf16, bf16>},
          {"cub_subtract_bf16", binary<weft::minus, bf16, bf16, bf16>},
          {"cub_add_mixed", binary<weft::plus, float, bf16, float>},
          {"cub_mean_f32", mean},
          {"cub_squared_error", sum_squared_errors},
          {"cub_sum_f32", sum_rows<float>},
          {"cub_sum_bf16", sum_rows<bf16>}};
}

}  // namespace bench
