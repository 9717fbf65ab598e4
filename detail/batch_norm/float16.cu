#include "stages.cuh"

template struct weft::detail::typed_batch_norm<__half, weft::gpu>;
template struct weft::detail::typed_batch_norm<__half, weft::host>;
