// A map takes nothing from the heap.
#include <weft/map.cuh>

#include "../support/allocations.hpp"
#include "../support/tensor.hpp"

using namespace testing;

TEST_ON_BOTH("after its first call a map allocates nothing, with vectors or with tiles") {
  const std::int64_t at_start = allocations();
  const tensor<float> a(on, {256, 256}, filled(65'536, 1));
  const tensor<float> b(on, {256, 256}, filled(65'536, 2));
  REQUIRE(allocations() > at_start);
  const auto maps = [&] {
    weft::map(on, a.view(), weft::plus{}, a.view(), b.view().select(0, 0));
    weft::map(on, a.view(), weft::plus{}, a.view(), b.view().transpose(0, 1));
  };
  maps();
  const std::int64_t before = allocations();
  maps();
  const std::int64_t after = allocations();
  CHECK(after == before);
  check_equal(a.read(), filled(65'536, 9));
}
