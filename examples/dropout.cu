// Dropout with cuRAND's Philox. Its counter is the row-major index, so the mask does not depend on layout, and backward
// can make it again. The seed lies in the executor's memory, so a captured graph can be replayed with a new one.
#undef QUALIFIERS
#define QUALIFIERS static __forceinline__ __host__ __device__  // cuRAND's switch for host code.
#include <curand_philox4x32_x.h>

#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "harness.hpp"

struct dropout {
  float probability;

  WEFT_HOST_DEVICE float operator()(float x, std::int64_t index, std::uint64_t seed) const {
    const uint4 counter{static_cast<unsigned>(index), static_cast<unsigned>(index >> 32), 0, 0};
    const uint2 key{static_cast<unsigned>(seed), static_cast<unsigned>(seed >> 32)};
    const float uniform = static_cast<float>(curand_Philox4x32_10(counter, key).x >> 8) * 0x1p-24F;
    return uniform < probability ? 0 : x / (1 - probability);
  }
};

/// Sums the positions within a sample at which two masks differ, counted from 1.
struct position_if_different {
  WEFT_HOST_DEVICE std::int64_t operator()(float a, float b, std::int64_t position) const {
    return a == b ? 0 : position + 1;
  }
};

int main(int argc, char** argv) {
  return example::run("dropout", argc, argv, [](auto on) {
    const weft::dims shape{16, 64, 56, 56};
    const example::tensor x(on, shape, 1.0F);
    const auto seed = example::tensor_of<std::uint64_t>(on, {}, [](std::int64_t) { return 2026; });
    const example::tensor nchw(on, shape);
    const example::tensor nhwc_memory(on, {16, 56, 56, 64});
    const weft::view<float> nhwc = nhwc_memory.view().permute({0, 3, 1, 2});

    const auto drop_into = [&](const weft::view<float>& y) {
      weft::map(on, y, dropout{0.25F}, x.view(), weft::flat_index(), seed.view());
    };

    drop_into(nchw.view());
    drop_into(nhwc);
    example::tensor differences(on, {16});
    weft::reduce(on, differences.view(), weft::mapped(position_if_different{}, weft::sum{}), {1, 2, 3}, nchw.view(),
                 nhwc, weft::reduced_index());
    differences.expect("differences", 0, [](std::int64_t) { return 0; });
    // A quarter of the ones become 0 and the rest 4/3: that keeps the mean, and has a variance of 1/3.
    example::tensor mean(on, {});
    example::tensor variance(on, {});
    weft::reduce(on, weft::outs(mean.view(), variance.view()), weft::moments{}, weft::all_axes, nchw.view());
    mean.expect("mean", 2e-3, [](std::int64_t) { return 1; });
    variance.expect("variance", 2e-3, [](std::int64_t) { return 1.0 / 3; });
    example::measure(on, "dropout, 16 x 64 x 56 x 56", 2 * x.bytes(), [&] { drop_into(nchw.view()); });
  });
}
