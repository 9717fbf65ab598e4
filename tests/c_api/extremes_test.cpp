// Descriptions at the edge of 64 bits get a plan or a clear error. The GPU is a stand-in, and no address is read.
#include <limits>
#include <weft/batch_norm.hpp>
#include <weft/norms.hpp>

#include "../../detail/norms/entries.hpp"
#include "../../detail/ops/ops.hpp"
#include "../support/testing.hpp"
#include "fake_runtime.hpp"

using namespace testing;
using weft::dims;
using weft::error_code;
using weft::detail::purpose;

namespace {

constexpr std::int64_t two_to(int power) { return std::int64_t{1} << power; }

weft::view<float> imagined(int number, const dims& shape, const dims& strides) {
  return {reinterpret_cast<float*>(number * two_to(58)), shape, strides};  // NOLINT(performance-no-int-to-ptr)
}

std::size_t plan_sum(const weft::view<float>& input, purpose aim = purpose::measure) {
  fake = {};
  const weft::gpu on = weft::gpu{}.with_scratch(imagined(3, {}, {}).data(), two_to(50));
  return perform(on, weft::detail::total_args{false, input, {0}, imagined(2, {input.extent(1)}, {1})}, aim);
}

}  // namespace

HOST_TEST("an op takes 2^52 broadcast elements, and no more") {
  plan_sum(imagined(1, {two_to(50), 4}, {0, 1}), purpose::run);
  CHECK(fake.launch_count == 2);
  check_error(error_code::bad_shape, "2^52 elements at most",
              [] { plan_sum(imagined(1, {two_to(50) + 1, 4}, {0, 1})); });
  check_error(error_code::bad_shape, "2^52 elements at most", [] { plan_sum(imagined(1, {0, two_to(62)}, {0, 0})); });
  const weft::view<float> wide = imagined(1, {2, two_to(61)}, {0, 0});
  check_error(error_code::bad_shape, "weft::layer_norm: shape (2, 2305843009213693952) is too large",
              [&] { weft::layer_norm_scratch_bytes(weft::gpu{}, {.input = wide, .output = wide}); });
}

HOST_TEST("asking for the scratch size also refuses strides that overflow in bytes") {
  check_error(error_code::bad_shape, "overflows the address space",
              [] { plan_sum(imagined(1, {2, 3}, {two_to(62), 1})); });
}

HOST_TEST("the strides of an empty view may hold anything") {
  constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
  plan_sum(imagined(1, {0, 5}, {lowest, lowest}), purpose::run);
  CHECK(fake.launch_count == 1);
  const weft::view<float> none = imagined(1, {0, 8, 3}, {1, two_to(62), lowest});
  fake = {};
  weft::group_norm(weft::gpu{}, {.input = none, .output = none, .groups = 2});
  CHECK(fake.launch_count == 0);
}

HOST_TEST("a norm with nothing to write needs no scratch memory and no launch, however many groups it has") {
  fake = {};
  const weft::gpu on;
  const weft::view<float> rows = imagined(1, {two_to(40), 0}, {0, 1});
  const weft::view<float> channels = imagined(1, {0, two_to(40)}, {0, 1});
  const weft::view<float> planes = imagined(1, {two_to(20), two_to(20), 0}, {0, 0, 1});
  const weft::view<float> each = imagined(2, {two_to(40)}, {0});
  const weft::view<float> each_plane = imagined(2, {two_to(20), two_to(20)}, {0, 0});
  const auto check = [&](const auto& args) {
    CHECK(weft::detail::perform(on, args, purpose::measure) == 0);
    weft::detail::perform(on, args, purpose::run);
  };
  check(weft::layer_norm_args{.input = rows, .output = rows});
  check(weft::rms_norm_backward_args{.grad_output = rows, .input = rows, .save_invstd = each, .grad_input = rows});
  check(weft::instance_norm_args{.input = planes, .output = planes});
  check(weft::instance_norm_backward_args{.grad_output = planes,
                                          .input = planes,
                                          .save_mean = each_plane,
                                          .save_invstd = each_plane,
                                          .grad_input = planes});
  check(weft::batch_norm_train_args{.input = channels, .output = channels});
  check(weft::batch_norm_eval_args{.input = channels, .output = channels, .running_mean = each, .running_var = each});
  for (const bool training : {true, false}) {
    check(weft::batch_norm_backward_args{channels,
                                         channels,
                                         {},
                                         each,
                                         each,
                                         each,
                                         each,
                                         channels,
                                         {},
                                         {},
                                         training,
                                         0,
                                         1,
                                         {},
                                         {},
                                         {},
                                         weft::activation::silu});
  }
  CHECK(fake.launch_count == 0);
}

HOST_TEST("registered host memory is refused where the GPU has it at another address") {
  const auto relu = [](std::int64_t shift) {
    fake = {.host_memory_shift = shift};
    const weft::view<float> x = imagined(1, {4}, {1});
    perform(weft::gpu{}, weft::detail::relu_args{x, x}, purpose::run);
  };
  check_error(error_code::unreachable_memory, "cudaHostGetDevicePointer", [&] { relu(4096); });
  CHECK(fake.launch_count == 0);
  relu(0);
  CHECK(fake.launch_count == 1);
}

HOST_TEST("no kernel is loaded on a full GPU, and one that has been loaded runs there") {
  const weft::view<float> x = imagined(1, {4}, {1});
  const auto divide = [&](std::size_t free_bytes) {
    fake = {.free_bytes = free_bytes};
    perform(weft::gpu{}, weft::detail::arithmetic_args{weft::detail::arithmetic::divide, x, x, x}, purpose::run);
    CHECK(fake.launch_count == 1);
  };
  check_error(error_code::cuda_failure, "out of memory: loading a kernel", [&] { divide(3 << 20); });
  divide(1 << 30);
  divide(0);
}
