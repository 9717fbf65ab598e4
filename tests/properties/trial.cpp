#include "trial.hpp"

#include <algorithm>
#include <cmath>

namespace testing {
namespace {

template <class F>
auto with_type(dtype type, const F& f) {
  return weft::dispatch<double, float, __half, __nv_bfloat16, __nv_fp8_e4m3, __nv_fp8_e5m2, std::int8_t, std::int16_t,
                        std::int32_t, std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(type, f);
}

bool has_zero_stride(const weft::any_view& of) { return std::ranges::count(of.strides(), 0) > 0; }

}  // namespace

trial::trial(std::uint64_t seed, bool on_gpu)
    : random(seed),
      description("seed " + std::to_string(seed)),
      where_(on_gpu ? residence::thread_stream : residence::host) {
  one_of({any_map, any_map, any_lookup, any_list_op, any_reduction, any_built_in_reducer, any_batch_norm,
          any_batch_norm, any_sample_norm, any_sample_norm})(*this);
}

dims trial::choose_shape(std::int64_t least_rank, std::int64_t most_rank, bool may_be_empty) {
  // Tiles take some ten thousand elements, and teams of blocks more.
  const std::int64_t size = number(1, 100);
  const std::int64_t most = size > 24 ? 4000 : (size > 2 || where_ == residence::host ? 150'000 : 3'000'000);
  dims shape = random_shape(random, least_rank, most);
  while (shape.size() > most_rank) shape = random_shape(random, least_rank, most);
  common_ = random_placement(random, shape);
  if (one_in(4)) {
    const std::int64_t side = number(1, most > 4000 ? 40 : 8);
    const std::int64_t channels = number(1, 12) * one_of({1, 8});
    shape = {number(1, most / (side * side * channels) + 1), channels, side, side};
    common_ = one_in(2) ? row_major(shape) : channels_last(shape);
  }
  if (may_be_empty && shape.size() > 0 && one_in(50)) shape[number(0, shape.size() - 1)] = 0;
  return shape;
}

placement trial::place_for(const dims& shape) {
  return shape == common_.shape && shape.size() > 0 && !one_in(8) ? common_ : random_placement(random, shape);
}

trial::entry& trial::add(const char* name, dtype type, const placement& place, const values& data) {
  description += std::string(", ") + name + " of dtype " + std::to_string(static_cast<int>(type)) + shown(place.shape) +
                 shown(place.strides) + "+" + std::to_string(place.offset);
  const guarded_memory memory = with_type(type, [&]<class T>() {
    std::vector<T> elements;
    for (const double value : data) elements.push_back(static_cast<T>(value));
    return guarded_memory(where_, place, sizeof(T), elements.data());
  });
  return entries_.emplace_back(
      entry{name, {memory.first_element(), type, place.shape, place.strides}, memory, {data}, {data}});
}

known_tensor trial::input(const char* name, dtype type, const dims& shape, const value_grid& grid) {
  dims stored = shape;
  if (shape.size() > 0 && one_in(12)) stored[number(0, shape.size() - 1)] = 1;
  values data = random_integers(random, size_of(stored), grid.low, grid.high);
  for (double& value : data) value *= grid.step;
  known_tensor result = holding(name, type, stored, data);
  if (stored == shape) return result;
  dims strides = result.view.strides();
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= stored[axis] == shape[axis] ? 1 : 0;
  return {{result.view.data(), type, shape, strides}, repeated(result, shape)};
}

known_tensor trial::holding(const char* name, dtype type, const dims& shape, const values& data) {
  return {add(name, type, place_for(shape), data).view, data};
}

weft::any_view trial::output(const char* name, dtype type, const dims& shape, const expectation& expected,
                             const known_tensor& replaceable) {
  const weft::any_view& old = replaceable.view;
  const bool in_place = old && old.dtype() == type && old.shape() == shape && !has_zero_stride(old) && one_in(4);
  const known_tensor result = in_place ? replaceable : holding(name, type, shape, filled(size_of(shape), 96));
  if (in_place) description += std::string(", ") + name + " in place";
  expect(result, expected);
  return result.view;
}

void trial::expect(const known_tensor& updated, const expectation& expected) {
  std::ranges::find(entries_, updated.view.data(), [](const entry& one) { return one.view.data(); })->after = expected;
}

weft::any_view trial::workspace(dtype type, const dims& shape) {
  entry& made = add("workspace", type, row_major(shape), filled(size_of(shape), 1));
  made.is_checked = false;
  return made.view;
}

void trial::run() {
  if (where_ == residence::host) return (void)on_host_(weft::host{}, purpose::run);
  weft::gpu on{cudaStreamPerThread};
  if (one_in(8)) on = on.with_limits({number(1, 40), number(1, 3), number(1, 2)});
  if (one_in(8)) on = on.with_independent_blocks();
  if (one_in(3)) {
    const std::size_t bytes = on_gpu_(on, purpose::measure);
    on = on.with_scratch(static_cast<char*>(workspace(dtype::uint8, {bytes + 1}).data()) + 1, bytes);
  }
  on_gpu_(on, purpose::run);
}

void trial::check(const entry& one, const expectation& expected) const {
  with_type(one.view.dtype(), [&]<class T>() {
    std::vector<T> elements(one.view.size());
    one.memory.read(elements.data());
    if (!one.is_checked) return;
    REQUIRE(elements.size() == expected.results.size());
    const auto rounded = [](double value) { return static_cast<double>(static_cast<T>(value)); };
    for (std::size_t i = 0; i < elements.size(); ++i) {
      const auto got = static_cast<double>(elements[i]);
      const double wanted = expected.results[i];
      const double slack = expected.scales.empty() ? 0 : expected.scales[i] * (is_double ? 1e-13 : 3e-6);
      if (got == wanted || (std::isnan(got) && std::isnan(wanted)) || std::abs(got - wanted) <= slack) continue;
      if (rounded(wanted - slack) <= got && got <= rounded(wanted + slack)) continue;
      FAIL(std::string(one.name), "[", i, "] is ", got, ", not ", wanted, ": off by ", got - wanted, ", with ", slack,
           " allowed");
    }
  });
}

void trial::check_results() const {
  for (const entry& one : entries_) check(one, one.after);
}

void trial::check_untouched() const {
  for (const entry& one : entries_) check(one, one.before);
}

grouping::grouping(trial& t, bool may_be_empty)
    : shape(t.choose_shape(0, weft::max_rank, may_be_empty)), axes(random_axes(t.random, shape.size())) {
  const dims kept = reduced_shape(shape, axes);
  group = positions_in(shape, kept);
  groups = size_of(kept);
  count = 1;
  const bool drops = t.one_in(2);
  for (std::int64_t axis = 0; axis < shape.size(); ++axis) {
    const bool reduced = std::ranges::count(axes, axis) > 0;
    if (reduced) count *= static_cast<double>(shape[axis]);
    if (!reduced || !drops) output_shape.push_back(kept[axis]);
  }
  t.description += ", over " + shown(axes);
}

expectation grouping::sums(const values& terms, double factor) const {
  expectation found{values(groups), values(groups)};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    found.results[group[i]] += terms[i];
    found.scales[group[i]] += std::abs(terms[i]) * factor;
  }
  for (double& sum : found.results) sum *= factor;
  return found;
}

values repeated(const known_tensor& part, const dims& shape) {
  values result;
  for (const std::int64_t position : positions_in(shape, part.view.shape())) result.push_back(part.data[position]);
  return result;
}

}  // namespace testing
