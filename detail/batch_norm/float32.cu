#include "stages.cuh"

template struct weft::detail::typed_batch_norm<float, weft::gpu>;
template struct weft::detail::typed_batch_norm<float, weft::host>;
