// Views of pitched memory.
#include <weft/pitched.hpp>

#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::error_code;

TEST_ON_BOTH("a pitched view skips the padding of its rows") {
  const tensor<float> memory(on, {12}, {1, 2, 3, 900, 4, 5, 6, 900, 7, 8, 9, 900});
  const weft::view<float> field = weft::from_pitched(memory.view().data(), {3, 3}, 16);
  CHECK(field.strides() == weft::dims{4, 1});
  const tensor<float> totals(on, {2});
  sum_all(on, totals.view().select(0, 0), field);
  sum_all(on, totals.view().select(0, 1), field.select(1, 2));
  check_equal(totals.read(), {45, 18});
}

HOST_TEST("pitched slices follow each other, or are ysize rows apart") {
  values memory = iota(48);
  const auto packed = weft::from_pitched(memory.data(), {2, 2, 3, 2}, 32);
  CHECK(packed.strides() == weft::dims{24, 12, 4, 1});
  CHECK(packed(1, 1, 2, 1) == 45);
  const auto part = weft::from_pitched<const double>(cudaPitchedPtr{memory.data(), 32, 24, 5}, {2, 3, 3});
  CHECK(part.strides() == weft::dims{20, 4, 1});
  CHECK(part(1, 2, 1) == 29);
}

HOST_TEST("a pitch may equal a row, and a pitched view may be empty") {
  float* const none = nullptr;
  CHECK(weft::from_pitched(none, {2, 3}, 12).strides() == weft::dims{3, 1});
  CHECK(weft::from_pitched(none, {5, 0}, 0).size() == 0);
  CHECK(weft::from_pitched(none, {0, 3}, 512).size() == 0);
}

HOST_TEST("a pitch that cannot hold the rows is an error") {
  const auto refused = [](error_code code, const char* words, const weft::dims& shape, std::size_t pitch) {
    check_error(code, words, [&] { (void)weft::from_pitched(static_cast<float*>(nullptr), shape, pitch); });
  };
  refused(error_code::invalid_argument,
          "weft::from_pitched: a pitch of 18 bytes is not a multiple of the element size, 4", {2, 3}, 18);
  refused(error_code::invalid_argument, "a pitch of 8 bytes is shorter than a row of 3 elements of 4 bytes", {2, 3}, 8);
  refused(error_code::bad_shape, "shape (3) does not end in (rows, columns)", {3}, 16);
  refused(error_code::bad_shape, "negative extent", {2, -3}, 16);
  refused(error_code::bad_shape, "overflows 64 bits", {2, 3}, static_cast<std::size_t>(-16));
  refused(error_code::bad_shape, "overflows 64 bits", {1 << 20, 1 << 20, 3}, std::size_t{1} << 30);

  const cudaPitchedPtr memory{nullptr, 16, 12, 5};
  check_error(error_code::bad_shape, "shape (2, 6, 3) has more rows than the 5 of a slice",
              [&] { (void)weft::from_pitched<float>(memory, {2, 6, 3}); });
  check_error(error_code::bad_shape, "is not (slices, rows, columns)",
              [&] { (void)weft::from_pitched<float>(memory, {5, 3}); });
}

GPU_TEST("a view of cudaMalloc3D's memory finds what cudaMemcpy3D put there") {
  std::vector<float> elements(24);
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<float>(i);
  cudaMemcpy3DParms copy{};
  copy.extent = {3 * sizeof(float), 4, 2};
  copy.srcPtr = {elements.data(), 3 * sizeof(float), 3 * sizeof(float), 4};
  copy.kind = cudaMemcpyHostToDevice;
  REQUIRE_CUDA(cudaMalloc3D(&copy.dstPtr, copy.extent));
  const std::shared_ptr<void> memory(copy.dstPtr.ptr, cudaFree);
  REQUIRE_CUDA(cudaMemcpy3D(&copy));

  const weft::gpu on;
  const tensor<float> total(on, weft::dims{});
  sum_all(on, total.view(), weft::from_pitched<float>(copy.dstPtr, {2, 3, 3}).select(1, 2));
  check_equal(total.read(), {6 + 7 + 8 + 18 + 19 + 20});
}
