// A functor as a PyTorch op, for any strides and three dtypes. swiglu.py builds it.
// Start here for an op that `weft.torch.elementwise` cannot express, or that must run where there is no nvcc.
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

#include <weft/map.cuh>
#include <weft/torch.hpp>

struct gated {
  WEFT_HOST_DEVICE float operator()(float gate, float up) const { return gate / (1 + expf(-gate)) * up; }
};

at::Tensor swiglu(const at::Tensor& gate, const at::Tensor& up) {
  at::Tensor y = at::empty_like(gate);
  weft::dispatch<__half, __nv_bfloat16, float>(weft::from_torch(y).dtype(), [&]<class T>() {
    weft::with_torch_executor(y, [&](auto on) {
      weft::map(on, weft::from_torch<T>(y), gated{}, weft::from_torch<T>(gate), weft::from_torch<T>(up));
    });
  });
  return y;
}

TORCH_LIBRARY(mine, library) { library.def("swiglu", swiglu); }
