// Random lookups, in a map and in a reduction.
#include <weft/map.cuh>
#include <weft/reduce.cuh>

#include "trial.hpp"

namespace testing {
namespace {

struct known_lookup {
  weft::view<const __half> table;
  std::int64_t axis;
  weft::view<const std::int64_t> indices;
  values taken;  ///< for each position of the op's shape
};

known_lookup lookup_over(trial& t, const dims& shape) {
  const std::int64_t axis = t.number(0, shape.size() - 1);
  dims others = shape;
  dims index_shape = t.one_in(2) ? random_broadcast(t.random, shape) : shape;
  const bool takes_rows = t.one_in(2);
  if (takes_rows) index_shape = shape;
  for (std::int64_t other = 0; other < shape.size(); ++other) {
    if (other == axis || t.one_in(5)) others[other] = 1;
    if (takes_rows && other != axis) index_shape[other] = 1;
  }
  dims table_shape = others;
  const std::int64_t extent = table_shape[axis] = t.number(1, size_of(others) > 100'000 ? 2 : 9);
  t.description += ", taken along " + std::to_string(axis);
  const known_tensor table = t.input("table", dtype::float16, table_shape);
  const known_tensor indices = t.input("indices", dtype::int64, index_shape, {-1, extent});

  const dims strides = row_major(table_shape).strides;
  const std::vector<std::int64_t> starts = offsets_in(shape, {others, strides});
  values taken = repeated(indices, shape);
  for (std::size_t i = 0; i < taken.size(); ++i) {
    const auto index = static_cast<std::int64_t>(taken[i]);
    taken[i] = index >= 0 && index < extent ? table.data[starts[i] + index * strides[axis]] : 0;
  }
  return {table.view.as<__half>(), axis, indices.view.as<std::int64_t>(), taken};
}

void in_a_map(trial& t) {
  const dims shape = t.choose_shape(1);
  const known_lookup lookup = lookup_over(t, shape);
  const known_tensor x = t.input("x", dtype::float16, shape);
  values sums = lookup.taken;
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += x.data[i];
  const auto y = t.output("y", dtype::float16, shape, {sums}, x).as<__half>();
  t.calls([y, x = x.view.as<__half>(), rows = weft::take(lookup.table, lookup.axis, lookup.indices)](const auto& on,
                                                                                                     purpose aim) {
    if (aim == purpose::run) weft::map(on, y, weft::plus{}, rows, x);
    return std::size_t{0};
  });
}

void in_a_reduction(trial& t) {
  const grouping groups(t, true);
  if (groups.shape.size() == 0) return in_a_map(t);
  const known_lookup lookup = lookup_over(t, groups.shape);
  const known_tensor x = t.input("x", dtype::float16, groups.shape);
  values products = lookup.taken;
  for (std::size_t i = 0; i < products.size(); ++i) products[i] *= x.data[i];
  const auto y = t.output("y", dtype::float32, groups.output_shape, groups.sums(products)).as<float>();
  t.calls([y, axes = groups.axes, x = x.view.as<__half>(),
           rows = weft::take(lookup.table, lookup.axis, lookup.indices)](const auto& on, purpose aim) {
    const auto dot = weft::mapped(weft::multiplies{}, weft::sum{});
    if (aim != purpose::run) return weft::reduce_scratch_bytes(on, y, dot, axes, rows, x);
    weft::reduce(on, y, dot, axes, rows, x);
    return std::size_t{0};
  });
}

}  // namespace

void any_lookup(trial& t) { t.one_of({in_a_map, in_a_reduction})(t); }

}  // namespace testing
