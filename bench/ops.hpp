// The benchmark's native ops, by name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>
#include <weft/executor.hpp>
#include <weft/operands.hpp>
#include <weft/view.hpp>

namespace bench {

struct call {
  weft::gpu on;
  std::vector<weft::any_view> outputs;
  std::vector<weft::any_view> inputs;
  weft::axes axes;
  void* scratch;
  std::size_t scratch_bytes;

  template <class T>
  [[nodiscard]] weft::view<T> out(std::size_t i = 0) const {
    return outputs.at(i).as<T>();
  }
  template <class T>
  [[nodiscard]] weft::view<T> in(std::size_t i = 0) const {
    return inputs.at(i).as<T>();
  }
  /// An op that reduces no axes of the caller's choice takes its settings in their place.
  [[nodiscard]] std::int64_t number(std::int64_t i) const { return weft::detail::selection_of(axes).list[i]; }
};

using op_table = std::map<std::string, void (*)(const call&)>;

op_table map_ops();
op_table reduction_ops();
op_table norm_ops();
op_table own_norm_ops();
op_table cub_ops();
op_table holding_ops();

}  // namespace bench
