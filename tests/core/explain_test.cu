// What the plans as text say about a call that misses the fast path.
#include <weft/normalize.cuh>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

struct shift_and_scale {
  WEFT_HOST_DEVICE float operator()(float mean, float x, float weight) const { return (x - mean) * weight; }
};

/// With no cause, the plan must name none.
void check_cause(const std::string& plan, const std::string& cause) {
  INFO(plan, cause);
  CHECK((plan.find("off the fast path: " + cause) != std::string::npos) == !cause.empty());
}

}  // namespace

GPU_TEST("a plan names the operand that keeps a map or a reduction off the fast path") {
  const weft::gpu on{};
  const tensor<float> a(on, dims{512, 512}), b(on, dims{512, 512}), wide(on, dims{512, 1024}), sums(on, dims{512});
  const auto adding = [&](const weft::view<float>& second) {
    return weft::explain_map(on, a.view(), weft::plus{}, b.view(), second);
  };
  check_cause(adding(b.view()), "");
  check_cause(adding(sums.view()), "");
  check_cause(adding(sums.view().unsqueeze(1)), "");
  check_cause(adding(b.view().transpose(0, 1)), "input 1 is fastest along axis 0, but output along axis 1");
  check_cause(adding(wide.view().slice(1, 0, 1024, 2)), "input 1 has a stride of 2");
  check_cause(adding(wide.view().slice(1, 1, 513)), "input 1 is not aligned as output is");

  const auto summing = [&](const weft::view<float>& x) {
    return weft::explain_reduce(on, sums.view(), weft::sum{}, {1}, x);
  };
  check_cause(summing(a.view()), "");
  check_cause(summing(a.view().transpose(0, 1)), "");
  check_cause(summing(wide.view().slice(1, 1, 513)), "input 0 begins 4 bytes after a multiple of 16");
  check_cause(summing({a.view().data(), {512, 197}}), "input 0 has rows of 197 elements");
}

GPU_TEST("so it does for a normalize") {
  const weft::gpu on{};
  const tensor<float> x(on, dims{512, 512}), y(on, dims{512, 512}), weights(on, dims{512});
  const auto centering = [&](const weft::view<float>& in, std::int64_t axis) {
    return weft::explain_normalize(on, y.view(), weft::summarize(weft::mean{}, {axis}, in),
                                   weft::per_element(shift_and_scale{}, weft::along(axis, weights.view())));
  };
  check_cause(centering(x.view(), 1), "");
  check_cause(centering(x.view().transpose(0, 1), 1), "output is fastest along axis 1, but input 0 along axis 0");
  check_cause(centering(x.view(), 0), "input 1 varies within a group");
}
