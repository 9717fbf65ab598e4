// Random maps and reductions on lists. Each has one set of element types, which keeps the kernels few.
#include <cmath>
#include <weft/each.cuh>

#include "trial.hpp"

namespace testing {
namespace {

using bf16 = __nv_bfloat16;

/// Exact for eighths.
struct scaled_sum {
  struct result {
    float sum, difference;
  };
  WEFT_HOST_DEVICE result operator()(float a, float b, float scale) const { return {a + b * scale, a - b}; }
};

/// A few members as large as any op's shape, or many small ones.
struct random_members {
  std::int64_t count;
  bool are_small;

  explicit random_members(trial& t) : count(t.one_in(12) ? t.number(30, 150) : t.number(1, 5)), are_small(count > 5) {}

  [[nodiscard]] dims next_shape(trial& t) const {
    return are_small ? random_shape(t.random, 0, 40) : t.choose_shape(0);
  }
};

void some_list_map(trial& t) {
  t.description += ", map on lists";
  const known_tensor scale = t.input("scale", dtype::float32, {});
  std::vector<weft::view<float>> sums, as;
  std::vector<weft::view<bf16>> differences, bs;
  const random_members members(t);
  for (std::int64_t k = 0; k < members.count; ++k) {
    const dims shape = members.next_shape(t);
    const known_tensor a = t.input("a", dtype::float32, shape);
    const known_tensor b = t.input("b", dtype::bfloat16, shape);
    expectation sum, difference;
    for (std::size_t i = 0; i < a.data.size(); ++i) {
      sum.results.push_back(a.data[i] + b.data[i] * scale.data[0]);
      difference.results.push_back(a.data[i] - b.data[i]);
    }
    as.push_back(a.view.as<float>());
    bs.push_back(b.view.as<bf16>());
    sums.push_back(t.output("sum", dtype::float32, shape, sum, a).as<float>());
    differences.push_back(t.output("difference", dtype::bfloat16, shape, difference, b).as<bf16>());
  }
  t.calls([=, factor = scale.view.as<float>()](const auto& on, purpose aim) {
    const auto out = weft::outs(weft::each(sums), weft::each(differences));
    if (aim != purpose::run)
      return weft::map_scratch_bytes(on, out, scaled_sum{}, weft::each(as), weft::each(bs), factor);
    weft::map(on, out, scaled_sum{}, weft::each(as), weft::each(bs), factor);
    return std::size_t{0};
  });
}

void some_list_reduction(trial& t) {
  t.description += ", reduce on lists";
  std::vector<weft::view<__half>> as;
  std::vector<weft::view<float>> bs;
  expectation total{{0}, {0}};
  const random_members members(t);
  for (std::int64_t k = 0; k < members.count; ++k) {
    const dims shape = members.next_shape(t);
    const known_tensor a = t.input("a", dtype::float16, shape);
    const known_tensor b = t.input("b", dtype::float32, shape);
    for (std::size_t i = 0; i < a.data.size(); ++i) {
      total.results[0] += a.data[i] * b.data[i];
      total.scales[0] += std::abs(a.data[i] * b.data[i]);
    }
    as.push_back(a.view.as<__half>());
    bs.push_back(b.view.as<float>());
  }
  t.calls([=, out = t.output("total", dtype::float32, {}, total).as<float>()](const auto& on, purpose aim) {
    const auto dot = weft::mapped(weft::multiplies{}, weft::sum{});
    if (aim != purpose::run)
      return weft::reduce_scratch_bytes(on, out, dot, weft::all_axes, weft::each(as), weft::each(bs));
    weft::reduce(on, out, dot, weft::all_axes, weft::each(as), weft::each(bs));
    return std::size_t{0};
  });
}

}  // namespace

void any_list_op(trial& t) { t.one_in(2) ? some_list_map(t) : some_list_reduction(t); }

}  // namespace testing
