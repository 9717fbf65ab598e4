// A file with one custom map, whose compile time compile_time.sh measures.
#include <weft/map.cuh>

#include "functors.hpp"

void square3_grad(const weft::gpu& on, const weft::view<__half>& dx, const weft::view<const __half>& x,
                  const weft::view<const __half>& dy) {
  weft::map(on, dx, bench::square3_grad{}, x, dy);
}
