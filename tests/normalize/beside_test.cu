// No norm waits for another stream's kernel. That kernel holds SMs as a collective does, and ends only after the norm.
#include <algorithm>
#include <set>
#include <weft/batch_norm.hpp>
#include <weft/norms.hpp>

#include "../../detail/plan/normalize/options.hpp"
#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;
using weft::detail::plan_option;
using weft::detail::teamwork;

namespace {

struct holding {
  int started, released, gave_up;
};

__global__ void hold_kernel(volatile holding* state) {
  if (threadIdx.x == 0) {
    atomicAdd(const_cast<int*>(&state->started), 1);
    for (const long long start = clock64(); state->released == 0; __nanosleep(1000)) {
      if (clock64() - start > 2'000'000'000) {
        state->gave_up = 1;
        state->released = 1;
      }
    }
  }
  __syncthreads();
}

__global__ void await_holders_kernel(const volatile holding* state, int count) {
  while (state->started < count && state->released == 0) __nanosleep(1000);
}

__global__ void release_kernel(holding* state) { state->released = 1; }

int attribute(cudaDeviceAttr which) {
  int value = 0;
  REQUIRE_CUDA(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

/// Runs `op` on a stream that has all but `sms` SMs, and checks that it has ended before they were given back.
void beside(int sms, const std::function<void(const weft::gpu&)>& op) {
  cudaStream_t own = nullptr, other = nullptr;
  for (cudaStream_t* stream : {&own, &other}) REQUIRE_CUDA(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
  const tensor<int> words(weft::gpu{}, {3}, {0, 0, 0});
  auto* const state = reinterpret_cast<holding*>(words.view().data());
  const int shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) * 11 / 20;  // One to an SM.
  REQUIRE_CUDA(cudaFuncSetAttribute(hold_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  cudaFuncAttributes loaded{};  // Loading a kernel would wait for the one that holds.
  REQUIRE_CUDA(cudaFuncGetAttributes(&loaded, await_holders_kernel));
  REQUIRE_CUDA(cudaFuncGetAttributes(&loaded, release_kernel));
  REQUIRE_CUDA(cudaDeviceSynchronize());
  if (sms > 0) hold_kernel<<<sms, 640, shared_bytes, other>>>(state);
  await_holders_kernel<<<1, 1, 0, own>>>(state, sms);
  op(weft::gpu{own});
  release_kernel<<<1, 1, 0, own>>>(state);
  check_equal(words.read(), {static_cast<double>(sms), 1, 0});
  for (cudaStream_t stream : {own, other}) REQUIRE_CUDA(cudaStreamDestroy(stream));
}

/// Forward and backward. Backward is in place, and forward updates what it reads, so a part that ran twice would show.
struct step {
  enum class norm : std::uint8_t { batch, group, layer };

  norm kind;
  placement place;
  generator random{90};
  dims each{place.shape[1]};
  dims saved = kind == norm::batch ? each : (kind == norm::group ? dims{place.shape[0], 4} : dims{place.shape[0]});
  tensor<__half> x{weft::gpu{}, place, random_normal(random, size_of(place.shape), 1, 2)};
  tensor<__half> y{weft::gpu{}, place};
  tensor<float> mean{weft::gpu{}, saved}, invstd{weft::gpu{}, saved};
  tensor<std::uint8_t> mask{weft::gpu{}, dims{weft::batch_norm_mask_bytes(y.view())}};
  tensor<std::uint8_t> scratch{weft::gpu{}, dims{12 << 20}};

  /// The bits of the input's gradient, and then the other results.
  [[nodiscard]] std::pair<std::string, values> run(int held, bool independent = false) const {
    const tensor<float> vectors(weft::gpu{}, {4, each[0]}, filled(4 * each[0], 1));
    const auto row = [&](int number) { return vectors.view().select(0, number); };
    beside(held, [&](const weft::gpu& given) {
      const weft::gpu on =
          (independent ? given.with_independent_blocks() : given).with_scratch(scratch.view().data(), 12 << 20);
      const weft::any_view in = x.view(), out = y.view(), m = mean.view(), r = invstd.view();
      if (kind == norm::batch) {
        const auto relu = weft::activation::relu;
        weft::batch_norm_train(on, {in, out, {}, {}, row(0), row(1), m, r, 0.5, 1e-5, 1, in, relu, 0, mask.view()});
        weft::batch_norm_backward(
            on, {out, in, {}, {}, {}, m, r, out, row(2), row(3), true, 1e-5, 1, {}, {}, {}, relu, 0, mask.view()});
      } else if (kind == norm::group) {
        weft::group_norm(on, {in, out, row(0), row(1), m, r, 1e-5, 4});
        weft::group_norm_backward(on, {out, in, row(0), m, r, out, row(2), row(3), 4});
      } else {
        weft::layer_norm(on, {in, out, row(0), row(1), m, r});
        weft::layer_norm_backward(on, {out, in, row(0), m, r, out, row(2), row(3)});
      }
    });
    const std::vector<__half> gradient = y.elements();
    return {{reinterpret_cast<const char*>(gradient.data()), 2 * gradient.size()}, vectors.read()};
  }

  void check(std::initializer_list<int> counts, bool independent = false) const {
    const auto idle = run(0, independent);
    for (const int held : counts) {
      INFO(held, " SMs held, shape ", shown(place.shape), shown(place.strides));
      const auto found = run(held, independent);
      CHECK((found.first == idle.first));
      check_equal(found.second, idle.second);
    }
  }
};

}  // namespace

GPU_TEST("each strategy of a slab ends while SMs are held, with the bits that it gives on an idle GPU") {
  const int sms = attribute(cudaDevAttrMultiProcessorCount);
  using test = bool (*)(const weft::detail::arrangement&);
  const std::pair<const char*, test> strategies[] = {
      {"a block", [](const auto& one) { return one.joined_by == teamwork::block; }},
      {"a cluster", [](const auto& one) { return one.joined_by == teamwork::cluster && one.team == 4; }},
      {"small teams", [](const auto& one) { return one.joined_by == teamwork::grid && one.teams > 3; }},
      {"one team", [](const auto& one) { return one.joined_by == teamwork::grid && one.teams == 1 && one.slabs > 1; }},
      {"two exchanges",
       [](const auto& one) { return one.joined_by == teamwork::grid && one.slab_groups * one.team > 2 * one.threads; }},
      {"two passes", [](const auto& /*one*/) { return false; }}};
  std::set<std::string> seen;
  for (const step& one :
       {step{step::norm::batch, channels_last({24, 128, 20, 20})},
        step{step::norm::batch, row_major({24, 6, 126, 126})}, step{step::norm::group, channels_last({4, 64, 96, 96})},
        step{step::norm::group, row_major({2, 16, 256, 256})}}) {
    for (const auto& [name, suits] : strategies) {
      INFO(std::string(name));
      bool has_no_cluster = true;
      const weft::detail::plan_override forced([&](std::span<const plan_option> options) -> const plan_option* {
        const auto found = std::ranges::find_if(options, suits, &plan_option::teams);
        if (found == options.end()) return nullptr;
        seen.insert(name);
        has_no_cluster &= found->teams.joined_by != teamwork::cluster;
        return &*found;
      });
      one.check({1, sms / 2});
      if (has_no_cluster) one.check({sms - 1});
    }
  }
  CHECK(seen.size() >= (has_clusters() ? 5 : 4));
}

GPU_TEST("so do the planner's own choices, for rows and for more than the chip holds too") {
  const int sms = attribute(cudaDevAttrMultiProcessorCount);
  for (const step& one :
       {step{step::norm::batch, channels_last({48, 64, 96, 96})}, step{step::norm::layer, row_major({2048, 1024})},
        step{step::norm::layer, row_major({64, 65'536})}}) {
    one.check({1, sms / 4});
  }
}

GPU_TEST("with independent blocks one free SM is enough for any norm") {
  const int sms = attribute(cudaDevAttrMultiProcessorCount);
  step{step::norm::layer, row_major({16, 65'536})}.check({sms - 1}, true);
  step{step::norm::batch, row_major({16, 20, 32, 32})}.check({sms - 1}, true);
}
