#include "stages.cuh"

template struct weft::detail::typed_batch_norm<double, weft::gpu>;
template struct weft::detail::typed_batch_norm<double, weft::host>;
