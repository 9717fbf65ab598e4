// A map takes nothing from the heap. This file replaces the program's operator new with one that counts.
#include <cstdlib>
#include <new>
#include <weft/map.cuh>

#include "support/tensor.hpp"

using namespace testing;

namespace {

thread_local std::int64_t allocations = 0;

}  // namespace

#ifndef __CUDA_ARCH__
// NOLINTBEGIN(cppcoreguidelines-no-malloc)
[[gnu::noinline]] __host__ void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* const memory = std::malloc(bytes == 0 ? 1 : bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] __host__ void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] __host__ void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
// NOLINTEND(cppcoreguidelines-no-malloc)
#endif

TEST_ON_BOTH("after its first call a map allocates nothing, with vectors or with tiles") {
  const std::int64_t at_start = allocations;
  const tensor<float> a(on, {256, 256}, filled(65'536, 1));
  const tensor<float> b(on, {256, 256}, filled(65'536, 2));
  REQUIRE(allocations > at_start);
  const auto maps = [&] {
    weft::map(on, a.view(), weft::plus{}, a.view(), b.view().select(0, 0));
    weft::map(on, a.view(), weft::plus{}, a.view(), b.view().transpose(0, 1));
  };
  maps();
  const std::int64_t before = allocations;
  maps();
  const std::int64_t after = allocations;
  CHECK(after == before);
  check_equal(a.read(), filled(65'536, 9));
}
