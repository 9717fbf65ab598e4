#include "stages.cuh"

template struct weft::detail::typed_batch_norm<__nv_bfloat16, weft::gpu>;
template struct weft::detail::typed_batch_norm<__nv_bfloat16, weft::host>;
