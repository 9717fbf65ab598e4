// Random maps: those on run-time dtypes, one of a user's with every kind of input, and a gradient.
#include <algorithm>
#include <cmath>
#include <tuple>
#include <weft/gradient.hpp>
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "../../detail/ops/ops.hpp"
#include "trial.hpp"

namespace testing {
namespace {

using weft::detail::arithmetic;

dtype any_number(trial& t) {
  return t.one_of(
      {dtype::float16, dtype::bfloat16, dtype::float32, dtype::float64, dtype::int32, dtype::int64, dtype::uint8});
}

bool is_integer(dtype type) { return type >= dtype::int8; }

value_grid grid_for(dtype type) {
  return type == dtype::uint8 ? value_grid{0, 255} : (is_integer(type) ? value_grid{-256, 256} : eighths);
}

double wrapped(double value, dtype type) {
  return type == dtype::uint8 ? value - 256 * std::floor(value / 256) : value;
}

template <class Args>
void performs(trial& t, const Args& args) {
  t.calls([args](const auto& on, purpose aim) { return weft::detail::perform(on, args, aim); });
}

void some_arithmetic(trial& t) {
  const auto kind = static_cast<arithmetic>(t.number(0, 3));
  t.description += ", arithmetic " + std::to_string(static_cast<int>(kind));
  const dtype type = any_number(t);
  const dims shape = t.choose_shape(0);
  const known_tensor a = t.input("a", type, t.one_in(4) ? random_broadcast(t.random, shape) : shape, grid_for(type));
  const known_tensor b = t.input("b", type, random_broadcast(t.random, shape), grid_for(type));
  values results = repeated(a, shape);
  const values second = repeated(b, shape);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double x = results[i];
    const double y = second[i];
    const double quotient = is_integer(type) ? (y == 0 ? 0 : std::trunc(x / y)) : x / y;
    results[i] = wrapped(std::array{x + y, x - y, x * y, quotient}[static_cast<int>(kind)], type);
  }
  performs(t, weft::detail::arithmetic_args{kind, a.view, b.view, t.output("output", type, shape, {results}, a)});
}

void some_relu(trial& t) {
  t.description += ", relu";
  const dtype type = any_number(t);
  const dims shape = t.choose_shape(0);
  const known_tensor x = t.input("x", type, shape, grid_for(type));
  values results = x.data;
  for (double& value : results) value = std::max(value, 0.0);
  performs(t, weft::detail::relu_args{x.view, t.output("output", type, shape, {results}, x)});
}

void some_copy(trial& t) {
  t.description += ", copy";
  const bool keeps_bits = t.one_in(2);
  const dtype from = keeps_bits ? static_cast<dtype>(t.number(0, 13)) : any_number(t);
  const dtype to = keeps_bits ? from : any_number(t);
  const dims shape = t.choose_shape(0);
  const known_tensor x = t.input("x", from, t.one_in(4) ? random_broadcast(t.random, shape) : shape,
                                 keeps_bits ? value_grid{0, 8} : grid_for(from));
  values results = repeated(x, shape);
  for (double& value : results) {
    if (is_integer(to)) value = is_integer(from) ? wrapped(value, to) : std::trunc(value);
    if (to == dtype::uint8) value = std::max(value, 0.0);
  }
  performs(t, weft::detail::copy_args{x.view, t.output("output", to, shape, {results})});
}

struct every_input {
  struct result {
    float scaled, place;
  };

  WEFT_HOST_DEVICE result operator()(float x, float scale, float shift, float added, std::int64_t position,
                                     std::int64_t flat) const {
    return {x * scale + shift + added, static_cast<float>(flat % 1000 - position % 7)};
  }
};

void some_functor(trial& t) {
  t.description += ", a functor";
  const dims shape = t.choose_shape(1);
  const std::int64_t axis = t.number(0, shape.size() - 1);
  const known_tensor x = t.input("x", dtype::bfloat16, shape);
  const known_tensor scale = t.input("scale", dtype::float32, {shape[axis]});
  const known_tensor shift =
      t.input("shift", t.one_of({dtype::float16, dtype::float32}), random_broadcast(t.random, shape));
  dims along_axis = shape;
  for (std::int64_t other = 0; other < shape.size(); ++other) along_axis[other] = other == axis ? shape[axis] : 1;
  const std::vector<std::int64_t> positions = positions_in(shape, along_axis);
  values scaled = repeated(shift, shape);
  values places;
  for (std::size_t i = 0; i < scaled.size(); ++i) {
    scaled[i] += x.data[i] * scale.data[positions[i]] + 0.5;
    places.push_back(static_cast<double>(static_cast<std::int64_t>(i % 1000) - positions[i] % 7));
  }
  const auto out = weft::outs(t.output("scaled", dtype::bfloat16, shape, {scaled}, x).as<__nv_bfloat16>(),
                              t.output("places", dtype::int16, shape, {places}).as<std::int16_t>());
  t.calls([=, x = x.view, scale = scale.view, shift = shift.view](const auto& on, purpose aim) {
    if (aim == purpose::run) {
      weft::map(on, out, every_input{}, x.as<__nv_bfloat16>(), weft::along(axis, scale.as<float>()),
                weft::read_as<float>(shift), 0.5F, weft::index(axis - shape.size()), weft::flat_index());
    }
    return std::size_t{0};
  });
}

struct leaky_gate {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T a, T b) const {
    return a < 0 ? a * b / 4 : a * a * fmax(b, 1);
  }
};

void some_gradient(trial& t) {
  t.description += ", a gradient";
  const dims shape = t.choose_shape(0);
  const dims gate_shape = t.one_in(4) ? shape : random_broadcast(t.random, shape);
  const known_tensor dy = t.input("dy", dtype::float16, t.one_in(4) ? random_broadcast(t.random, shape) : shape);
  const known_tensor a = t.input("a", dtype::float16, shape);
  const known_tensor b = t.input("b", dtype::float32, gate_shape);
  const std::vector<std::int64_t> place = positions_in(shape, gate_shape);
  values by_a = repeated(dy, shape);
  expectation by_b{values(b.data.size()), values(b.data.size())};
  for (std::size_t i = 0; i < by_a.size(); ++i) {
    const double x = a.data[i];
    const double gate = b.data[place[i]];
    const double term = by_a[i] * (x < 0 ? x / 4 : (gate >= 1 ? x * x : 0));
    by_a[i] *= x < 0 ? gate / 4 : 2 * x * std::max(gate, 1.0);
    by_b.results[place[i]] += term;
    by_b.scales[place[i]] += std::abs(term);
  }
  const std::tuple arguments{
      weft::outs(t.output("da", dtype::float16, shape, {by_a}, a).as<__half>(),
                 weft::reduce_into(t.output("db", dtype::float32, gate_shape, by_b).as<float>())),
      weft::gradient(leaky_gate{}), dy.view.as<__half>(), a.view.as<__half>(), b.view.as<float>()};
  t.calls([arguments](const auto& on, purpose aim) {
    if (aim == purpose::run) std::apply([&](const auto&... all) { weft::map(on, all...); }, arguments);
    return std::apply([&](const auto&... all) { return weft::map_scratch_bytes(on, all...); }, arguments);
  });
}

}  // namespace

void any_map(trial& t) {
  t.one_of({some_arithmetic, some_arithmetic, some_relu, some_copy, some_copy, some_functor, some_gradient})(t);
}

}  // namespace testing
