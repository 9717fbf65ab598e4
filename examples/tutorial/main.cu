// Runs each step of docs/tutorial.md and checks it. On a GPU it also times the step beside its floor.
#include <algorithm>
#include <array>
#include <optional>

#include "../harness.hpp"
#include "../rms_backward.cuh"
#include "ops.cuh"
#include "reference.hpp"

namespace {

constexpr int block_size = 256;

__global__ void plain_copy(const uint4* from, uint4* to, std::int64_t count) {
  const std::int64_t i = std::int64_t{blockIdx.x} * block_size + threadIdx.x;
  if (i < count) to[i] = from[i];
}

double median_microseconds(const weft::gpu& on, const auto& op) {
  constexpr int calls = 25;              // Enough to hide the first launch and the last wait.
  example::microseconds(on, calls, op);  // It warms the GPU up.
  std::array<double, 7> times{};
  for (double& time : times) time = example::microseconds(on, calls, op);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// Prints a step's time beside that of a kernel which reads half of its compulsory bytes, and writes the other half.
class stopwatch {
 public:
  stopwatch(const weft::gpu& on, double most_bytes) : on_(on) {
    void* data = nullptr;
    example::must(cudaMalloc(&data, static_cast<std::size_t>(most_bytes)));
    memory_.reset(data);
    example::must(cudaMemsetAsync(data, 1, static_cast<std::size_t>(most_bytes), on.stream()));
  }

  void print(const char* name, double bytes, const auto& op) const {
    const auto count = static_cast<std::int64_t>(bytes / 2 / sizeof(uint4));
    const double time = median_microseconds(on_, op);
    const double floor = median_microseconds(on_, [&] { copy(count); });
    std::printf("  %-20s %7.1f us, %.2f times the floor of %.1f us\n", name, time, time / floor, floor);
  }

 private:
  void copy(std::int64_t count) const {
    auto* const from = static_cast<uint4*>(memory_.get());
    const auto blocks = static_cast<unsigned>((count + block_size - 1) / block_size);
    plain_copy<<<blocks, block_size, 0, on_.stream()>>>(from, from + count, count);
    example::must(cudaGetLastError());
  }

  weft::gpu on_;
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_{nullptr, cudaFree};
};

template <class On>
void run_steps(const On& on) {
  constexpr std::int64_t rows = example::is_gpu<On> ? 16384 : 150;
  constexpr std::int64_t length = reference::length;
  constexpr float eps = reference::eps;
  const reference wanted(rows);
  const auto in_each_period = [](const auto& values) {
    return [&values](std::int64_t i) { return values[i % (reference::period * length)]; };
  };

  const auto x = example::tensor_of<bf16>(on, {rows, length}, in_each_period(wanted.x));
  const auto dy = example::tensor_of<bf16>(on, {rows, length}, in_each_period(wanted.dy));
  const auto weight = example::tensor_of<bf16>(on, {length}, [&](std::int64_t j) { return wanted.weight[j]; });
  auto out = example::tensor_of<bf16>(on, {rows, length}, [zero = bf16(0.0F)](std::int64_t) { return zero; });
  example::tensor invstd(on, {rows});
  example::tensor dweight(on, {length});

  // Only the GPU's times are of interest. Weights and statistics are too small to count among the bytes.
  std::optional<stopwatch> watch;
  if constexpr (example::is_gpu<On>) watch.emplace(on, 3 * x.bytes());
  const char* step = "";
  const auto run = [&](const char* name, int tensors, const auto& op) {
    step = name;
    out.spoil();
    dweight.spoil();
    op();
    if (watch) watch->print(name, tensors * x.bytes(), op);
  };
  const auto expect_out = [&](const std::vector<double>& values) {
    constexpr double bf16_rounding = 1.0 / 256;
    out.expect(std::string(step) + ": out", 1e-5, in_each_period(values), bf16_rounding);
  };
  const auto expect_dweight = [&](const std::vector<double>& values) {
    dweight.expect(std::string(step) + ": dweight", 1e-5 * rows, [&](std::int64_t j) { return values[j]; });
  };
  const auto expect_invstd = [&] {
    invstd.expect(std::string(step) + ": invstd", 1e-5,
                  [&](std::int64_t row) { return wanted.invstd[row % reference::period]; });
  };

  run("activate", 2, [&] { activate(on, out.view().data(), x.view().data(), weight.view().data(), rows, length); });
  expect_out(wanted.silu_y);

  run("input_gradient", 3, [&] { input_gradient(on, out.view(), dy.view(), x.view(), weight.view()); });
  expect_out(wanted.silu_dx);

  run("both_gradients", 3, [&] { both_gradients(on, out.view(), dweight.view(), dy.view(), x.view(), weight.view()); });
  expect_out(wanted.silu_dx);
  expect_dweight(wanted.silu_dweight);

  run("row_scales", 1, [&] { row_scales(on, invstd.view(), x.view(), eps); });
  expect_invstd();

  invstd.spoil();
  run("norm_in_two_passes", 2,
      [&] { norm_in_two_passes(on, out.view(), invstd.view(), x.view(), weight.view(), eps); });
  expect_out(wanted.norm_y);

  run("norm_in_one_pass", 2, [&] { norm_in_one_pass(on, out.view(), x.view(), weight.view(), eps); });
  expect_out(wanted.norm_y);

  invstd.spoil();
  run("norm_for_training", 2, [&] { norm_for_training(on, out.view(), invstd.view(), x.view(), weight.view(), eps); });
  expect_out(wanted.norm_y);
  expect_invstd();

  run("backward", 3,
      [&] { rms::backward(on, out.view(), dweight.view(), dy.view(), x.view(), weight.view(), invstd.view()); });
  expect_out(wanted.norm_dx);
  expect_dweight(wanted.norm_dweight);
}

}  // namespace

int main(int argc, char** argv) {
  return example::run("tutorial", argc, argv, [](auto on) { run_steps(on); });
}
