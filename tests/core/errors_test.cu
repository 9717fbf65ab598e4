// Bad calls of map and reduce: each is refused by name, before anything is written.
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;
using weft::error_code;

namespace {

using floats = weft::view<float>;

struct twice {
  struct result {
    float first, second;
  };
  WEFT_HOST_DEVICE result operator()(float x) const { return {x, x}; }
};

template <class On>
void add(const On& on, const floats& out, const floats& a, const floats& b) {
  weft::map(on, out, weft::plus{}, a, b);
}

template <class On>
void sum(const On& on, const floats& out, const weft::axes& axes, const floats& x) {
  weft::reduce(on, out, weft::sum{}, axes, x);
}

}  // namespace

TEST_ON_BOTH("shapes that disagree are named") {
  const tensor<float> out(on, dims{3, 4});
  const tensor<float> wide(on, dims{3, 5});
  const floats y = out.view();
  const floats x = wide.view();
  const auto bad = error_code::bad_shape;
  check_error(bad, "weft::map: input 1 with shape (3, 5) does not broadcast to the output's shape (3, 4)",
              [&] { add(on, y, y, x); });
  check_error(bad, "input 0 with shape (1, 3, 4)", [&] { add(on, y, y.unsqueeze(0), y); });
  check_error(bad, "output 1 has shape (3, 5), but output 0", [&] { weft::map(on, weft::outs(y, x), twice{}, 1.0F); });
  check_error(bad, "(5) does not lie along axis 1 of shape (3, 4)",
              [&] { weft::copy(on, y, weft::along(1, x.select(0, 0))); });
  check_error(bad, "(3, 5) does not lie along", [&] { weft::copy(on, y, weft::along(0, x)); });
  check_error(bad, "output has shape (4), but reducing shape (3, 5) gives (5) or (1, 5)",
              [&] { sum(on, y.select(0, 0), {0}, x); });
  const auto invalid = error_code::invalid_argument;
  check_error(invalid, "weft::copy: input 0 names axis -3",
              [&] { weft::copy(on, y, weft::along(-3, x.select(0, 0))); });
  check_error(invalid, "axis 2 is out of range", [&] { sum(on, y, {2}, x); });
  check_error(invalid, "axes (1, -1) repeat axis 1", [&] { sum(on, y.select(1, 0), {1, -1}, x); });
  check_equal(out.read(), filled(12, 77));
}

TEST_ON_BOTH("an output that overlaps an input, an output or itself is refused") {
  const tensor<float> memory(on, {4, 4}, iota(16));
  const floats a = memory.view();
  check_error(error_code::overlap, "overlaps input 1", [&] { add(on, a, a, a.transpose(0, 1)); });
  check_error(error_code::overlap, "overlaps input 1", [&] { add(on, a, a, a.select(0, 0)); });
  check_error(error_code::overlap, "overlaps itself", [&] {
    weft::map(on, floats{a.data(), {10}, {0}}, weft::plus{}, a.select(0, 3).select(0, 0), a.select(0, 3).select(0, 0));
  });
  check_error(error_code::overlap, "overlaps output 1", [&] { weft::map(on, weft::outs(a, a), twice{}, 1.0F); });
  check_error(error_code::overlap, "weft::reduce: output", [&] { sum(on, a.select(0, 0), {0}, a); });
  check_error(error_code::overlap, "weft::reduce: output", [&] { sum(on, a, {}, a); });
  check_equal(memory.read(), iota(16));
}

TEST_ON_BOTH("null, misaligned and overflowing views are refused") {
  const tensor<float> out(on, dims{4});
  const floats y = out.view();
  auto* const odd = reinterpret_cast<float*>(reinterpret_cast<char*>(y.data()) + 17);
  check_error(error_code::missing_argument, "input 1 with shape (4) has a null pointer",
              [&] { add(on, y, y, {nullptr, {4}}); });
  check_error(error_code::invalid_argument, "input 1 is not aligned", [&] { add(on, y, y, {odd, {4}}); });
  check_error(error_code::bad_shape, "overflows the address space",
              [&] { add(on, y, y, {y.data(), {4}, {1LL << 61}}); });
  check_error(error_code::bad_shape, "overflows the address space",
              [&] { add(on, y, y, {y.data(), {4}, {-(1LL << 50)}}); });
  check_equal(out.read(), filled(4, 77));
}

GPU_TEST("memory out of the executor's reach is refused") {
  const tensor<float> on_gpu(weft::gpu{}, dims{4});
  const tensor<float> on_host(weft::host{}, dims{4});
  const floats device = on_gpu.view();
  const floats pageable = on_host.view();
  const auto unreachable = error_code::unreachable_memory;
  check_error(unreachable, "input 1 with shape (4) and strides (1) starts in GPU memory",
              [&] { add(weft::host{}, pageable, pageable, device); });
  int reads_pageable = 0;
  REQUIRE_CUDA(cudaDeviceGetAttribute(&reads_pageable, cudaDevAttrPageableMemoryAccess, 0));
  if (reads_pageable == 0) {
    check_error(unreachable, "starts in pageable host memory", [&] { add(weft::gpu{}, device, device, pageable); });
    check_error(unreachable, "ends in",
                [&] { add(weft::gpu{}, device, device, {device.data() + 4, {4}, {1LL << 42}}); });
  }
  check_equal(on_gpu.read(), filled(4, 77));
  check_equal(on_host.read(), filled(4, 77));
}

GPU_TEST("pinned and managed memory serve both executors") {
  void* pinned = nullptr;
  void* managed = nullptr;
  REQUIRE_CUDA(cudaMallocHost(&pinned, sizeof(float)));
  REQUIRE_CUDA(cudaMallocManaged(&managed, sizeof(float)));
  const floats a{static_cast<float*>(pinned), {}};
  const floats b{static_cast<float*>(managed), {}};
  a() = 1;
  b() = 10;
  add(weft::host{}, a, a, b);
  add(weft::gpu{}, b, a, b);
  REQUIRE_CUDA(cudaDeviceSynchronize());
  CHECK(b() == 21);
  REQUIRE_CUDA(cudaFreeHost(pinned));
  REQUIRE_CUDA(cudaFree(managed));
}

GPU_TEST("scratch memory that is short, null or an operand's is refused") {
  const weft::gpu on;
  const tensor<float> x(on, dims{1'000'000});
  const tensor<float> spare(on, dims{10'000});
  const tensor<float> out(on, dims{});
  const std::size_t bytes =
      weft::reduce_scratch_bytes(on, floats{nullptr, {}}, weft::sum{}, {0}, floats{nullptr, {1'000'000}});
  const auto with = [&](void* memory, std::size_t size) {
    sum(on.with_scratch(memory, size), out.view(), {0}, x.view());
  };
  check_error(error_code::scratch_too_small, "needs " + std::to_string(bytes),
              [&] { with(spare.view().data(), bytes - 1); });
  check_error(error_code::scratch_too_small, "scratch has 0 bytes", [&] { with(nullptr, 0); });
  check_error(error_code::missing_argument, "scratch", [&] { with(nullptr, bytes); });
  check_error(error_code::overlap, "overlaps input 0", [&] { with(x.view().data(), bytes); });
  check_error(error_code::invalid_argument, "limits (0, 1, 1)",
              [&] { sum(on.with_limits({0, 1, 1}), out.view(), {0}, x.view()); });
  check_equal(out.read(), {77});
  with(spare.view().data(), bytes);
  check_near(out.read(), {77e6}, 1e-6);
}
