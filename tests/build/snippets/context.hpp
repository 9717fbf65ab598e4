// What the manual's C++ blocks take for granted, page by page.
#pragma once

#if !defined(PAGE_README) && !defined(PAGE_OTHER_LIBRARIES)
#include <weft/map.cuh>

extern const weft::gpu on;
extern std::int64_t n, c, h, rows, cols, slices;
#endif

#if defined(PAGE_VIEWS)
#include <weft/pitched.hpp>

using op = weft::relu;
extern float* ptr;
extern const __half* halves;
extern std::int64_t w, sn, sc, sh, sw;
extern std::size_t pitch;
extern cudaPitchedPtr memory;
extern weft::any_view x, y;

#elif defined(PAGE_OPS) || defined(PAGE_NORMALIZE) || defined(PAGE_LAUNCH) || defined(PAGE_GRADIENTS)
#include <weft/gradient.hpp>
#include <weft/map_reduce.cuh>
#include <weft/normalize.cuh>

struct two_floats {
  float first, second;
};
struct sort_two {
  WEFT_HOST_DEVICE two_floats operator()(float a, float b) const { return {fminf(a, b), fmaxf(a, b)}; }
};
struct quantize {
  WEFT_HOST_DEVICE two_floats operator()(float value, float by) const { return {value * by, value}; }
};
extern cudaStream_t s;
extern weft::view<float> a, b, da, db, x, y, dy, dx, bias, low, high, nchw_float, total, mean, var, out, grad_scale,
    amax, scale, table;
extern weft::view<int> ids;
extern weft::view<__half> nhwc_half;
extern weft::view<__nv_fp8_e4m3> q;

#elif defined(PAGE_NORMS) || defined(PAGE_SYNC_BATCH_NORM)
#include <weft/norms.hpp>
#include <weft/sync_batch_norm.hpp>

extern weft::any_view x, y, z, sum, dy, dx, dz, dsum, w, b, dw, db, rm, rv, m, r;
extern std::uint8_t* memory;

#elif defined(PAGE_ADAPTERS)
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <weft/thrust.hpp>
#endif

#if defined(PAGE_SYNC_BATCH_NORM)
#include <mpi.h>

#include <weft/nccl.hpp>

extern cudaStream_t stream;
extern ncclComm_t communicator;
extern MPI_Comm world;
extern int count;
extern weft::view<double> local, gathered;
extern weft::batch_norm_train_args args;
extern weft::batch_norm_backward_args backward_args;
#endif
