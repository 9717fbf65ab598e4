// A gather of a table's rows: through a pointer in the functor, through a view in it, and by 16-byte structs.
#include <weft/map.cuh>

#include "../harness.hpp"

namespace user_ops {
namespace {

template <class T>
struct lookup {
  const T* table;
  i64 pitch;
  WEFT_HOST_DEVICE T operator()(int id, i64 j) const { return table[id * pitch + j]; }
};

template <class T>
void gather(out<T> y, in<T> table, in<int> ids) {
  weft::map(on, y, lookup<T>{table.data(), table.stride(0)}, weft::along(0, ids), weft::index(1));
}

struct lookup_view {
  in<bf16> table;
  WEFT_HOST_DEVICE bf16 operator()(int id, i64 j) const { return table(id, j); }
};

void gather_by_view(out<bf16> y, in<bf16> table, in<int> ids) {
  weft::map(on, y, lookup_view{table}, weft::along(0, ids), weft::index(1));
}

out<uint4> vectors(out<bf16> matrix) {
  return {reinterpret_cast<uint4*>(matrix.data()), {matrix.extent(0), matrix.extent(1) / 8}};
}

enum class access { pointer, view, vector };

job make(i64 tokens, i64 vocabulary, i64 width, access by) {
  const auto table = tensor<bf16>({vocabulary, width});
  const auto y = tensor<bf16>({tokens, width});
  const auto ids = tensor<int>({tokens}, 0, static_cast<double>(vocabulary - 1));
  const auto run = [=] {
    if (by == access::pointer) gather<bf16>(y, table, ids);
    if (by == access::view) gather_by_view(y, table, ids);
    if (by == access::vector) gather<uint4>(vectors(y), vectors(table), ids);
  };
  const auto check = [=] {
    const values entries = read(table);
    const values rows = read(ids);
    values ys(y.size());
    for (i64 i = 0; i < y.size(); ++i) ys[i] = entries[static_cast<i64>(rows[i / width]) * width + i % width];
    run();
    expect("y", y, ys, {0, 0});
  };
  return {run, check};
}

cases list_cases() {
  constexpr i64 tokens = 8192;
  constexpr i64 width = 4096;
  cases list;
  const auto add = [&](const std::string& name, access by) {
    list.checked.push_back({name, [=] { return make(33, 100, 264, by); }});
    list.timed.push_back(
        {with_shape(name, {tokens, width}), tokens * width * 4, [=] { return make(tokens, 65536, width, by); }});
  };
  add("gather_pointer", access::pointer);
  add("gather_view", access::view);
  add("gather_uint4", access::vector);
  return list;
}

const registration registered{list_cases};

}  // namespace
}  // namespace user_ops
