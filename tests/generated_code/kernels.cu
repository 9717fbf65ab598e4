// The kernels whose generated code check.cmake reads.
#include <weft/map.cuh>
#include <weft/reduce.cuh>

void instantiate(const weft::view<__half>& x, const weft::view<float>& per_channel) {
  weft::map(weft::gpu{}, x, weft::plus{}, x, weft::along(1, per_channel));
  weft::reduce(weft::gpu{}, weft::outs(per_channel, per_channel), weft::moments{}, {0}, x);
}
