// The host's time to plan a shape that it has not seen, over random batches of images. It needs no GPU.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <exception>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>
#include <weft/engine/core/erase.hpp>

#include "../detail/plan/map/plan.hpp"
#include "../detail/plan/normalize/plan.hpp"
#include "../detail/plan/reduce/plan.hpp"

namespace {

using namespace weft::detail;
using image = weft::view<__half>;

constexpr device_facts h100{.multiprocessors = 132,
                            .threads_per_sm = 2048,
                            .registers_per_sm = 65'536,
                            .shared_bytes_per_sm = 233'472,
                            .shared_bytes_per_block = 232'448,
                            .l2_bytes = 52'428'800,
                            .grid = {},
                            .bytes_per_ns = 3350};

image imagined(const weft::dims& shape, bool channels_last) {
  auto* const nowhere = reinterpret_cast<__half*>(std::uint64_t{1} << 40);  // NOLINT(performance-no-int-to-ptr)
  if (!channels_last) return {nowhere, shape};
  return image{nowhere, {shape[0], shape[2], shape[3], shape[1]}}.permute({0, 3, 1, 2});
}

weft::dims without(weft::dims shape, const weft::dims& axes) {
  for (const std::int64_t axis : axes) shape[axis] = 1;
  return shape;
}

void plan_copy(const image& from, const image& to) {
  auto operands = erase_all(weft::outs(to), from);
  const problem work = bind_map("map", operands, 1, to.shape());
  operand_plan plans[2];
  tile_operand tiles[2];
  if (plan_map(work, {8, 4, 8, true}, h100, plans).needs_tiles) (void)plan_tiled_map(work, h100, tiles);
}

void plan_sum(const image& x, const weft::dims& axes) {
  auto operands = erase_all(weft::outs(imagined(without(x.shape(), axes), false)), x);
  const problem work = bind_reduce("reduce", operands, 1, axes, false);
  const reduce_kernels kernels{8, 8, true, 2, 4, {64, 128, 64}};
  group_plan totals;
  operand_plan outputs[1];
  reduce_input inputs[1];
  tile_operand tiles[2];
  if (plan_reduce(work, kernels, h100, totals, outputs, inputs).strategy == reduce_strategy::tiles)
    (void)plan_tiled_reduce(work, kernels, h100, totals, tiles);
}

/// With two views to sum, as a backward pass has.
void plan_norm(const image& x, const image& dy, const weft::dims& axes) {
  auto operands = erase_all(weft::outs(imagined(without(x.shape(), axes), false), x), dy, x);
  const normalize_counts counts{1, 0, 1, 2, 0, 0};
  const problem work = bind_normalize("normalize", operands, {counts, axes, false});
  const resident_kernels slabs{8, 2, 8, 16, 16, 1024, 90, 0, 0, true};
  const std::optional<planned_slabs> planned = plan_slabs(work, counts, slabs, h100, false);
  if (planned && !planned->may_lose_to_boxes()) return;
  constexpr int input_bytes[] = {2, 2};
  const auto clusters = [](const team_launch& of) { return 120 / of.team; };
  (void)plan_boxes(work, counts, {input_bytes, 8, 16, 16, 0, 0, 90, 56}, h100, clusters, planned ? planned->time : 0);
}

using plans = std::vector<std::function<void()>>;

/// Each is the best of three, since any run may be interrupted. All the others come between, so that the processor has
/// not just learned its branches.
std::vector<double> microseconds(const plans& all) {
  std::vector<double> times(all.size(), HUGE_VAL);
  for (std::size_t run = 0; run < 3 * all.size(); ++run) {
    const auto start = std::chrono::steady_clock::now();
    all[run % all.size()]();
    const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    times[run % all.size()] = std::min(times[run % all.size()], taken.count());
  }
  return times;
}

}  // namespace

int main() try {
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): every run has the same shapes
  const auto pick = [&](std::initializer_list<std::int64_t> from) { return from.begin()[random() % from.size()]; };
  std::map<std::string, plans> kinds;
  while (kinds["a change of layout"].size() < 2000) {
    const std::int64_t side = pick({2, 7, 8, 13, 14, 19, 28, 35, 56, 75, 112, 224});
    const weft::dims shape{pick({1, 2, 3, 16, 64, 256}), pick({3, 17, 24, 58, 64, 96, 255, 256, 672, 2048}), side,
                           side};
    if (product(shape) > 100'000'000) continue;
    const bool last = random() % 2 == 0;
    const image x = imagined(shape, last);
    const image other = imagined(shape, !last);
    const weft::dims axes = std::array{weft::dims{0, 2, 3}, weft::dims{2, 3}, weft::dims{1}}[random() % 3];
    kinds["a change of layout"].emplace_back([=] { plan_copy(x, other); });
    kinds["a sum"].emplace_back([=] { plan_sum(x, axes); });
    kinds["a normalize"].emplace_back([=] { plan_norm(x, x, axes); });
    kinds["a normalize of two layouts"].emplace_back([=] { plan_norm(x, other, axes); });
  }
  std::printf("%-36s %9s %9s %9s\n", "us to plan", "median", "99 in 100", "worst");
  for (const auto& [name, all] : kinds) {
    std::vector<double> each = microseconds(all);
    std::ranges::sort(each);
    std::printf("%-36s %9.1f %9.1f %9.1f\n", name.c_str(), each[each.size() / 2], each[each.size() * 99 / 100],
                each.back());
  }
  return 0;
} catch (const std::exception& failure) {
  std::printf("FAILED: %s\n", failure.what());
  return 1;
}
