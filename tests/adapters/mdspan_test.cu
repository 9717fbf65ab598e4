// mdspans as views, and views as mdspans.
#include <weft/mdspan.hpp>

#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using cuda::std::dextents;
using cuda::std::dynamic_extent;
using cuda::std::extents;
using cuda::std::layout_left;
using cuda::std::layout_stride;
using cuda::std::mdspan;
using weft::error_code;

namespace {

template <class Index, std::size_t Rank>
using strided = mdspan<float, dextents<Index, Rank>, layout_stride>;

/// A user's layout of one axis, which starts at its end.
struct layout_reversed {
  template <class Extents>
  struct mapping : cuda::std::layout_right::mapping<Extents> {
    using layout_type = layout_reversed;
    using cuda::std::layout_right::mapping<Extents>::mapping;
    WEFT_HOST_DEVICE int operator()(int i) const { return this->extents().extent(0) - 1 - i; }
    WEFT_HOST_DEVICE static int stride(std::size_t /*axis*/) { return -1; }
  };
};

/// Writes through an mdspan's indexing, and adds through a view's.
WEFT_HOST_DEVICE void number_cells(const strided<std::int64_t, 2>& cells) {
  const weft::view<float> again = weft::from_mdspan(cells);
  for (int i = 0; i < cells.extent(0); ++i) {
    for (int j = 0; j < cells.extent(1); ++j) {
      cells(i, j) = static_cast<float>(10 * i);
      again(i, j) += static_cast<float>(j);
    }
  }
}

#if CUDART_VERSION / 10 == 1209  // Its mdspan is laid out differently on the host and on the GPU, so it goes in parts.
using two_axes = cuda::std::array<std::int64_t, 2>;

__global__ void number_cells_kernel(float* data, two_axes shape, two_axes strides) {
  number_cells({data, {dextents<std::int64_t, 2>(shape), strides}});
}

void launch_numbering(cudaStream_t stream, const strided<std::int64_t, 2>& cells) {
  number_cells_kernel<<<1, 1, 0, stream>>>(cells.data_handle(), {cells.extent(0), cells.extent(1)},
                                           {cells.stride(0), cells.stride(1)});
}
#else
__global__ void number_cells_kernel(strided<std::int64_t, 2> cells) { number_cells(cells); }

void launch_numbering(cudaStream_t stream, const strided<std::int64_t, 2>& cells) {
  number_cells_kernel<<<1, 1, 0, stream>>>(cells);
}
#endif

void number_on(const weft::host& /*on*/, const strided<std::int64_t, 2>& cells) { number_cells(cells); }
void number_on(const weft::gpu& on, const strided<std::int64_t, 2>& cells) {
  launch_numbering(on.stream(), cells);
  REQUIRE_CUDA(cudaGetLastError());
}

template <class Mdspan>
void check_refused(const weft::dims& shape, const weft::dims& strides, error_code code, const char* words) {
  check_error(code, words, [&] { (void)weft::to_mdspan<Mdspan>(weft::view<float>{nullptr, shape, strides}); });
}

}  // namespace

TEST_ON_BOTH("an op reads an mdspan of each layout") {
  const tensor<float> memory(on, {12}, iota(12));
  float* const data = memory.view().data();
  const tensor<float> totals(on, {3});
  const auto sum_row_1 = [&](int slot, const auto& matrix) {
    sum_all(on, totals.view().select(0, slot), weft::from_mdspan(matrix).select(0, 1));
  };
  sum_row_1(0, mdspan<float, extents<int, 2, 3>>(data, 2, 3));
  using three_columns = extents<std::size_t, dynamic_extent, 3>;
  sum_row_1(1, mdspan<const float, three_columns, layout_left>(data, three_columns(2)));
  sum_row_1(2, strided<int, 2>(data, {dextents<int, 2>(2, 3), cuda::std::array{6, 2}}));
  check_equal(totals.read(), {3 + 4 + 5, 1 + 3 + 5, 6 + 8 + 10});
}

TEST_ON_BOTH("an mdspan of a strided view writes its elements and no others") {
  const tensor<float> memory(on, {3, 4});
  number_on(on, weft::to_mdspan<2>(memory.view().slice(1, 1, 4, 2).transpose(0, 1)));
  check_equal(memory.read(), {77, 0, 77, 10, 77, 1, 77, 11, 77, 2, 77, 12});
}

HOST_TEST("a view becomes an mdspan with static extents and a dense layout") {
  values memory = iota(6);
  const weft::view<double> x{memory.data(), {2, 3}};
  CHECK(weft::to_mdspan<mdspan<const double, extents<int, 2, 3>>>(x)(1, 0) == 3);
  CHECK(weft::to_mdspan<mdspan<double, extents<unsigned, 3, dynamic_extent>, layout_left>>(x.transpose(0, 1))(2, 1) ==
        5);
  CHECK(weft::to_mdspan<mdspan<double, dextents<int, 2>, layout_left>>(x.slice(0, 1, 2))(0, 2) == 5);
}

HOST_TEST("a user's layout may start past the data handle") {
  float memory[] = {1, 2, 3};
  const weft::view<float> x = weft::from_mdspan(mdspan<float, extents<int, 3>, layout_reversed>(memory, 3));
  CHECK(x(0) == 3);
  CHECK(x(2) == 1);
}

HOST_TEST("rank 0, rank 8 and empty views go to mdspans and back") {
  values memory = iota(256);
  const auto scalar = weft::to_mdspan<0>(weft::view<const double>{&memory[7], {}});
  CHECK(scalar() == 7);
  CHECK(weft::from_mdspan(scalar)() == 7);

  const auto deep = weft::to_mdspan<8>(weft::view<double>{memory.data(), {2, 2, 2, 2, 2, 2, 2, 2}}.transpose(0, 7));
  CHECK(deep(1, 0, 0, 0, 0, 0, 1, 0) == 3);
  CHECK(weft::from_mdspan(deep)(0, 0, 0, 0, 0, 0, 0, 1) == 128);

  const auto empty = weft::to_mdspan<3>(weft::view<double>{nullptr, {3, 0, 2}, {0, -1, 0}});
  CHECK(empty.empty());
  CHECK(weft::from_mdspan(empty).shape() == weft::dims{3, 0, 2});
}

HOST_TEST("the stride of an axis of extent 1 is kept if layout_stride allows it, and else replaced") {
  float memory[] = {1, 2, 3};
  CHECK(weft::to_mdspan<2>(weft::view<float>{memory, {1, 3}, {8, 1}}).stride(0) == 8);
  for (const std::int64_t stride : weft::dims{0, -3, 2, std::int64_t{1} << 40}) {
    const auto row = weft::to_mdspan<strided<int, 2>>(weft::view<float>{memory, {1, 3}, {stride, 1}});
    CHECK(row.stride(0) == 1);
    CHECK(row(0, 2) == 3);
  }
}

HOST_TEST("a view that an mdspan cannot describe is an error") {
  using matrix = strided<std::int64_t, 2>;
  check_refused<matrix>({2, 3, 4}, {12, 4, 1}, error_code::bad_shape,
                        "weft::to_mdspan: shape (2, 3, 4) has rank 3, not 2");
  check_refused<matrix>({3, 4}, {4, -1}, error_code::invalid_argument, "negative stride on axis 1");
  check_refused<matrix>({3, 4}, {0, 1}, error_code::invalid_argument, "zero stride on axis 0");
  check_refused<matrix>({3, 4}, {2, 1}, error_code::invalid_argument, "below a smaller stride times its extent");
  check_refused<matrix>({3, 3}, {5, 2}, error_code::invalid_argument, "below a smaller stride times its extent");
  check_refused<mdspan<float, extents<int, 3, 5>>>({3, 4}, {4, 1}, error_code::bad_shape,
                                                   "axis 1 of shape (3, 4) is not the static extent 5");
  check_refused<mdspan<float, dextents<int, 2>>>({3, 4}, {5, 1}, error_code::invalid_argument, "not layout_right");
  check_refused<mdspan<float, dextents<int, 2>, layout_left>>({3, 4}, {4, 1}, error_code::invalid_argument,
                                                              "not layout_left");
}

HOST_TEST("an mdspan's index type must hold its span") {
  std::vector<float> memory(32767);
  CHECK(&weft::to_mdspan<strided<short, 1>>(weft::view<float>{memory.data(), {2}, {32766}})(1) == &memory.back());
  check_refused<strided<short, 1>>({2}, {32767}, error_code::bad_shape, "an index type that ends at 32767");
  check_refused<mdspan<float, dextents<int, 2>>>({65536, 32768}, {32768, 1}, error_code::bad_shape, "2147483647");
  check_refused<mdspan<float, dextents<short, 2>>>({40000, 0}, {1, 1}, error_code::bad_shape, "32767");
}
