// What calls on lists ask of the GPU: launches, scratch memory and graph capture.
#include <cmath>
#include <weft/each.cuh>

#include "../support/graph.hpp"
#include "lists.hpp"

using namespace testing;
using weft::dims;
using weft::each;
using weft::error_code;

namespace {

struct square {
  WEFT_HOST_DEVICE float operator()(float g) const { return g * g; }
};

/// It has as many lists as a step of Adam on master weights.
struct stepper {
  struct result {
    float master, value, first, second;
  };
  WEFT_HOST_DEVICE result operator()(float p, float g, float m, float v, float total) const {
    return {p + total, p, m + g, v + 1};
  }
};

tensor_list<float> random_list(const weft::gpu& on) {
  generator random(8);
  tensor_list<float> list;
  for (const std::int64_t size : {100'000, 3, 0, 70'001})
    list.add(on, shifted({size}, size % 4), random_normal(random, size));
  return list;
}

}  // namespace

GPU_TEST("a norm and a step over 300 tensors are three kernels and no copy, which a graph replays") {
  const own_stream stream;
  weft::gpu on{stream.get()};
  tensor_list<float> p, m, v;
  tensor_list<__nv_bfloat16> value, g;
  double total = 0;
  for (std::int64_t k = 0; k < 300; ++k) {
    const placement place = row_major({k % 7 + 1, k + 1});
    const std::int64_t size = size_of(place.shape);
    for (tensor_list<float>* list : {&p, &m, &v}) list->add(on, place, filled(size, 0));
    for (auto* list : {&value, &g}) list->add(on, place, filled(size, static_cast<double>(k % 3)));
    total += static_cast<double>(size * (k % 3) * (k % 3));
  }
  const tensor<float> norm(on, dims{});
  const auto squares = weft::mapped(square{}, weft::sum{});
  const std::size_t bytes = weft::reduce_scratch_bytes(on, norm.view(), squares, weft::all_axes, each(g.views));
  const tensor<std::uint8_t> scratch(on, dims{bytes});
  on = on.with_scratch(scratch.view().data(), bytes);
  const captured step(stream.get(), [&] {
    weft::reduce(on, norm.view(), squares, weft::all_axes, each(g.views));
    weft::map(on, weft::outs(each(p.views), each(value.views), each(m.views), each(v.views)), stepper{}, each(p.views),
              each(g.views), each(m.views), each(v.views), norm.view());
  });
  cudaGraphNode_t nodes[8];
  std::size_t count = std::size(nodes);
  REQUIRE_CUDA(cudaGraphGetNodes(step.graph(), nodes, &count));
  REQUIRE(count == 3);
  for (std::size_t i = 0; i < count; ++i) {
    cudaGraphNodeType type{};
    REQUIRE_CUDA(cudaGraphNodeGetType(nodes[i], &type));
    CHECK(type == cudaGraphNodeTypeKernel);
  }
  step.replay();
  step.replay();
  for (std::size_t k = 0; k < 300; ++k) {
    const std::int64_t size = p.views[k].size();
    check_equal(p.tensors[k].read(), filled(size, 2 * total));
    check_equal(m.tensors[k].read(), filled(size, static_cast<double>(2 * (k % 3))));
    check_equal(v.tensors[k].read(), filled(size, 2));
  }
}

GPU_TEST("a reduction of lists takes the caller's scratch memory, and gives the same bits each time") {
  const weft::gpu on;
  const tensor_list<float> list = random_list(on);
  const tensor<float> total(on, dims{});
  const auto sum = [&](const weft::gpu& with) {
    weft::reduce(with, total.view(), weft::sum{}, weft::all_axes, each(list.views));
    return total.read();
  };
  std::vector<weft::view<float>> unplaced = list.views;
  for (auto& one : unplaced) one = {nullptr, one.shape()};
  const std::size_t bytes =
      weft::reduce_scratch_bytes(on, weft::view<float>{}, weft::sum{}, weft::all_axes, each(unplaced));
  CHECK(weft::map_scratch_bytes(on, each(unplaced), weft::relu{}, each(unplaced)) == 0);
  const tensor<std::uint8_t> scratch(on, dims{bytes + 1});
  check_error(error_code::scratch_too_small, "scratch has",
              [&] { sum(on.with_scratch(scratch.view().data(), bytes - 1)); });
  check_error(error_code::overlap, "overlaps member 3 of input 0",
              [&] { sum(on.with_scratch(list.views[3].data(), bytes)); });
  check_equal(total.read(), {77});
  const values first = sum(on);
  for (int run = 0; run < 5; ++run) check_equal(sum(on.with_scratch(scratch.view().data() + 1, bytes)), first);
  (void)scratch.read();
}

GPU_TEST("a plan of lists names the first member that is off the fast path") {
  const weft::gpu on;
  const tensor<float> x(on, dims{64, 64}), y(on, dims{64, 64}), z(on, dims{64});
  const auto plan_with = [&](const weft::view<float>& out, const weft::view<float>& in) {
    return weft::explain_map(on, each({z.view(), out}), weft::relu{}, each({z.view(), in}));
  };
  const auto check_has = [](const std::string& plan, const std::string& words) {
    CHECK_MESSAGE(plan.find(words) != std::string::npos, plan);
  };
  const auto flat = [](const tensor<float>& of, std::int64_t first) {
    return of.view().reshape({-1}).slice(0, first, first + 999);
  };
  check_has(plan_with(x.view(), y.view()), "map of 2 members with 4160 elements\n  a launch for 2 members");
  CHECK(plan_with(x.view().transpose(0, 1), y.view().transpose(0, 1)).find("off the") == std::string::npos);
  CHECK(plan_with(flat(x, 1), flat(y, 5)).find("off the") == std::string::npos);
  check_has(plan_with(flat(x, 1), flat(y, 2)),
            "off the fast path: member 1 of input 0 is not aligned as that of output is");
  check_has(plan_with(x.view(), y.view().transpose(0, 1)),
            "off the fast path: member 1 of input 0 has shape (64, 64) and strides (1, 64)");
  check_has(weft::explain_reduce(on, z.view().select(0, 0), weft::sum{}, weft::all_axes, each({x.view(), y.view()})),
            "a last kernel merges 2 partial states");
  check_equal(x.read(), filled(4096, 77));
}
