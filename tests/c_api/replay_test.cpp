// What the two phases ask of CUDA, seen through a stand-in for it.
#include <weft/batch_norm.hpp>

#include "../../detail/c_api/launch_list.hpp"
#include "../../detail/cuda/runtime.hpp"
#include "../../detail/plan/normalize/options.hpp"
#include "../support/allocations.hpp"
#include "calls.hpp"
#include "fake_runtime.hpp"

using namespace testing;
using namespace weft::detail;

namespace {

/// An address that nothing reads.
template <class T = void>
T* at(std::uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

constexpr std::uint64_t terabyte = std::uint64_t{1} << 40;
const char kernels[4] = {};

/// Takes what was launched since the last look.
std::vector<const void*> launched() {
  std::vector<const void*> result(std::exchange(fake.launch_count, 0));
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = fake.launches.at(i).kernel;
  return result;
}

/// Few channels with a large volume, which no block can take alone.
struct large_batch_norm {
  large_batch_norm() {
    fake = {};
    const auto d = describer(weft::gpu{});
    require_success(weft_batch_norm_train_get_workspace_size(d(x), nullptr, nullptr, nullptr, nullptr, nullptr, 0.1,
                                                             1e-5, WEFT_ACTIVATION_NONE, d(y), nullptr, nullptr,
                                                             &call.bytes, &call.executor));
  }

  [[nodiscard]] weft_status run(std::size_t bytes) const {
    return weft_batch_norm_train(workspace, bytes, call.executor, stream);
  }

  [[nodiscard]] std::vector<const void*> launched_by_cpp() const {
    weft::batch_norm_train(weft::gpu{}.with_scratch(workspace, call.bytes), {.input = x, .output = y});
    return launched();
  }

  weft::view<float> x{at<float>(terabyte), {2, 32, 1 << 19}};
  weft::view<float> y{at<float>(2 * terabyte), x.shape()};
  void* workspace = at(3 * terabyte);
  cudaStream_t stream = at<CUstream_st>(64);
  planned call;
};

}  // namespace

HOST_TEST("a replay moves the addresses in scratch memory, and no value that only looks like one") {
  fake = {.keeps_words = true};
  std::uint64_t lookalike = 0;
  const launch_list list(weft::gpu{}, 1000, [&](const weft::gpu& on) {
    const scratch memory(on, "test", 512);
    lookalike = reinterpret_cast<std::uint64_t>(memory.data());
    const std::uint64_t origins[] = {lookalike, 9 * terabyte};
    launch(on, "test", {{kernels}, {0, lookalike, 300, 7}, {{0, 0}, {2, 0}, {3, 1}}}, {}, origins);
  });
  CHECK(launched().empty());
  for (const std::uint64_t scratch : {terabyte, 5 * terabyte}) {
    list.replay(weft::gpu{}, "test", at(scratch - 3));
    CHECK(launched().size() == 1);
    CHECK(fake.launches[0].first_words ==
          std::array<std::uint64_t, 4>{scratch, lookalike, scratch + 300, 9 * terabyte + 7});
  }
}

HOST_TEST("where blocks cannot run together, a replay goes on as the op would have, and repeats nothing") {
  const launch_list list(weft::gpu{}, 0, [](const weft::gpu& on) {
    const auto start = [&](const launch_request& request) { return launch(on, "test", {request}, {}, {}); };
    start({kernels});
    if (!start({kernels + 1, {}, 0, 2})) start({kernels + 3});
    if (!start({kernels + 2, {}, 0, 4})) start({kernels + 3});
  });
  const auto check = [&](const fake_gpu& state, const std::vector<const void*>& expected) {
    fake = state;
    list.replay(weft::gpu{}, "test", nullptr);
    CHECK(launched() == expected);
  };
  check({}, {kernels, kernels + 1, kernels + 2});
  check({.holds_clusters = false}, {kernels, kernels + 3, kernels + 3});
}

HOST_TEST("the first call launches nothing, and the second launches the C++ op's kernels and allocates nothing") {
  const large_batch_norm norm;
  CHECK(launched().empty());
  for (const bool holds_clusters : {true, false}) {
    fake.holds_clusters = holds_clusters;
    const std::int64_t before = allocations();
    const weft_status status = norm.run(norm.call.bytes);
    const std::int64_t after = allocations();
    require_success(status);
    CHECK(before > 0);
    CHECK(after == before);
    CHECK(fake.launches[0].stream == norm.stream);
    const std::vector<const void*> replayed = launched();
    CHECK(replayed == norm.launched_by_cpp());
  }
}

HOST_TEST("a shape that comes again, in other memory, is not planned again, and one with another alignment is") {
  fake = {};
  const auto allocations_of = [](std::uint64_t address, const weft::dims& strides) {
    const weft::view<float> x{at<float>(address), {48, 40, 1001}, strides};
    const weft::view<float> y{at<float>(address + terabyte), x.shape()};
    const std::int64_t before = allocations();  // Making a plan takes memory from the heap, and using one does not.
    weft::batch_norm_train(weft::gpu{}.with_scratch(at(9 * terabyte), 1 << 30), {.input = x, .output = y});
    return allocations() - before;
  };
  for (const weft::dims& strides : {weft::dims{40'040, 1001, 1}, weft::dims{40'040, 1, 40}}) {
    CHECK(allocations_of(terabyte, strides) > 0);
    CHECK(allocations_of(3 * terabyte + 512, strides) == 0);
    CHECK(allocations_of(terabyte + 4, strides) > 0);
    CHECK(!launched().empty());
  }
}

HOST_TEST("an override picks the plan of a normalize for as long as it lives") {
  const large_batch_norm norm;
  const std::vector<const void*> usual = norm.launched_by_cpp();
  {
    const plan_override two_passes([](auto /*options*/) { return nullptr; });
    CHECK(norm.launched_by_cpp().back() != usual.back());
  }
  CHECK(norm.launched_by_cpp() == usual);
}

HOST_TEST("any layout can be planned and replayed, with tiles and their long parameters too") {
  generator random(65);
  const auto d = describer(weft::gpu{});
  for (int round = 0; round < 200; ++round) {
    const weft::dims shape = random_shape(random, 2, 1 << 22);
    INFO(shown(shape));
    const auto anywhere = [&](std::uint64_t number) {
      const placement place = random_placement(random, shape);
      return weft::view<__half>{at<__half>(number * terabyte) + place.offset, shape, place.strides};
    };
    if (size_of(shape) <= shape[1]) continue;
    const weft::view<__half> x = anywhere(1);
    const weft::view<__half> dy = round % 2 == 0 ? x : anywhere(2);
    const weft::view<float> saved{at<float>(3 * terabyte), {shape[1]}};
    fake = {};
    planned call;
    require_success(weft_batch_norm_backward_get_workspace_size(
        d(dy), d(x), nullptr, nullptr, nullptr, d(saved), d(saved), true, 1e-5, std::array{true, false, false}.data(),
        d(dy), nullptr, nullptr, &call.bytes, &call.executor));
    require_success(weft_batch_norm_backward(at(4 * terabyte), call.bytes, call.executor, nullptr));
    const std::vector<const void*> replayed = launched();
    weft::batch_norm_backward(
        weft::gpu{}.with_scratch(at(4 * terabyte), call.bytes),
        {.grad_output = dy, .input = x, .save_mean = saved, .save_invstd = saved, .grad_input = dy});
    CHECK(!replayed.empty());
    CHECK(replayed == launched());
  }
}

HOST_TEST("a second call tells a bad workspace, another device and a failed launch apart") {
  large_batch_norm norm;
  check_status(norm.run(norm.call.bytes - 1), WEFT_WORKSPACE_TOO_SMALL,
               "but this executor needs " + std::to_string(norm.call.bytes));
  fake.current_device = 1;
  check_status(norm.run(norm.call.bytes), WEFT_INVALID_ARGUMENT, "on GPU 0, but the current one is 1");
  fake = {.launch_status = cudaErrorInvalidResourceHandle};
  check_status(norm.run(norm.call.bytes), WEFT_CUDA_FAILURE, "cudaErrorInvalidResourceHandle");
  fake = {};
  norm.workspace = nullptr;
  check_status(norm.run(norm.call.bytes), WEFT_NULL_ARGUMENT, "workspace");
  norm.workspace = norm.y.data();
  check_status(norm.run(norm.call.bytes), WEFT_OVERLAP, "overlaps output");
  CHECK(launched().empty());
}
