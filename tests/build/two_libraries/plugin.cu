// A shared library that contains weft and a static CUDA runtime. It is built twice, without inlining or exceptions.
#include <weft/batch_norm.hpp>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

/// `memory` holds 1001 floats that both the host and the GPU can reach.
extern "C" float sum_to_999(float* memory) {
  const weft::view<float> x{memory, {1000}};
  const weft::view<float> total{memory + 1000, {}};
  weft::copy(weft::gpu{}, x, weft::index(0));
  weft::reduce(weft::gpu{}, total, weft::sum{}, weft::all_axes, x);
  return cudaDeviceSynchronize() == cudaSuccess ? total() : -1;
}
