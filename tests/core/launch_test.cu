// Grid sizing, and a user's kernel with views and grid_stride.
#include <weft/launch.hpp>

#include "../support/tensor.hpp"

using namespace testing;

namespace {

__global__ void add_position(weft::view<float> out) {
  for (const std::int64_t i : weft::grid_stride(out.size())) {
    out(i / out.extent(1), i % out.extent(1)) += static_cast<float>(i);
  }
}

double blocks_in(const weft::launch_config& c) { return 1.0 * c.grid.x * c.grid.y * c.grid.z; }

}  // namespace

HOST_TEST("a grid is flat while it fits, then folds with under 1% to spare") {
  generator random(7);
  for (const weft::grid_limits limits : {weft::grid_limits{65535, 65535, 65535}, weft::grid_limits{}}) {
    for (int round = 0; round < 5000; ++round) {
      const std::int64_t blocks = pick(random, 1, std::int64_t{1} << (round % 48));
      const weft::launch_config c = weft::grid_for(blocks * 512 - pick(random, 0, 511), 512, limits);
      REQUIRE((c.grid.x <= limits.x && c.grid.y <= limits.y && c.grid.z <= limits.z && c.block.x == 512));
      REQUIRE(blocks_in(c) >= static_cast<double>(blocks));
      REQUIRE(blocks_in(c) < 1.01 * static_cast<double>(blocks));
      REQUIRE((c.grid.y * c.grid.z == 1) == (blocks <= limits.x));
    }
  }
}

HOST_TEST("any count from 0 to 2^63 - 1 gives a valid grid") {
  CHECK(blocks_in(weft::grid_for(0, 256, {})) == 1);
  CHECK(blocks_in(weft::grid_for(INT64_MAX, 1, {7, 5, 3})) == 105);
  const weft::launch_config most = weft::grid_for(INT64_MAX, 1, {INT64_MAX, INT64_MAX, INT64_MAX});
  CHECK((most.grid.x == 2'147'483'647 && most.grid.y == 65535 && most.grid.z == 65535));
}

HOST_TEST("a bad count, block size or limit is an error") {
  const auto invalid = weft::error_code::invalid_argument;
  check_error(invalid, "count -1", [] { weft::grid_for(-1, 256, {}); });
  check_error(invalid, "block size 0", [] { weft::grid_for(1, 0, {}); });
  check_error(invalid, "block size 1025", [] { weft::grid_for(1, 1025, {}); });
  check_error(invalid, "limits (1, 0, 1)", [] { weft::grid_for(1, 32, {1, 0, 1}); });
}

GPU_TEST("grid_stride visits each item once, on any grid") {
  for (const weft::launch_config c :
       {weft::grid_for(100'000), weft::grid_for(100'000, 32, {100, 10, 10}), weft::grid_for(100'000, 32, {7, 5, 3}),
        weft::launch_config{{2, 3, 4}, {5, 3, 2}}}) {
    const tensor<float> out(weft::gpu{}, channels_last({1, 250, 400}), filled(100'000, 0));
    add_position<<<c.grid, c.block>>>(out.view().select(0, 0));
    check_equal(out.read(), iota(100'000));
  }
}
