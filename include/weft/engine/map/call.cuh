// Describes a map to the compiled layer.
#pragma once

#include <cstddef>
#include <type_traits>
#include <weft/engine/core/erase.hpp>
#include <weft/engine/host/map_loop.hpp>
#include <weft/engine/map/tiles.cuh>
#include <weft/engine/map/vectors.cuh>
#include <weft/engine/plan/calls.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <class Outputs, class F, class Inputs, kernel_set Set = kernel_set::all>
class gpu_map;

template <class... Outputs, class F, class... Inputs, kernel_set Set>
class gpu_map<output_list<Outputs...>, F, input_list<Inputs...>, Set> {
  using outputs = output_list<Outputs...>;
  static constexpr int width = tuning::vector_width(
      {int{sizeof(typename Outputs::element)}...},
      {(Inputs::view_bytes > 0 ? Inputs::view_bytes : Inputs::prefetched_bytes)...}, {Inputs::element_bytes...});
  static constexpr int bytes = (Inputs::prefetched_bytes + ... + 0);
  static constexpr int wide_depth = tuning::map_depth(width, bytes);
  static constexpr int narrow_depth = tuning::map_depth(1, bytes);
  static constexpr bool tiled = tuning::can_tile({int{sizeof(typename Outputs::element)}..., Inputs::view_bytes...});

 public:
  gpu_map(const F& f, const input_list<Inputs...>& inputs) : job_{inputs, f} {}

  [[nodiscard]] map_code<gpu> code() const {
    if constexpr (Set == kernel_set::general) {
      return narrow_code<narrow_depth>();
    } else {
      map_code<gpu> result = wide_code();
      result.narrow = erase_kernel(map_kernel<1, narrow_depth, outputs, F, Inputs...>);
      result.kernels.tiled = tiled;
      if constexpr (tiled) result.tiles = erase_kernel(map_tiles_kernel<outputs, F, Inputs...>);
      return result;
    }
  }

  // These two compile one kernel in the place of three.

  /// For a caller that has another way to take layouts without whole vectors.
  [[nodiscard]] map_code<gpu> wide_code() const {
    return {
        {width, wide_depth, narrow_depth, false, slices_for<width, outputs, Inputs...> == map_slices::shifts_and_pairs},
        erase_kernel(map_kernel<width, wide_depth, outputs, F, Inputs...>),
        nullptr,
        nullptr,
        bytes_of_job(job_)};
  }

  /// It takes any layout.
  template <int Depth>
  [[nodiscard]] map_code<gpu> narrow_code() const {
    const void* const kernel = erase_kernel(map_kernel<1, Depth, outputs, F, Inputs...>);
    return {{1, Depth, Depth}, kernel, kernel, nullptr, bytes_of_job(job_)};
  }

 private:
  map_job<F, Inputs...> job_;
};

/// It holds a map's job, and `code()` refers to that.
template <class On, class Outputs, class F, class Inputs, kernel_set Set = kernel_set::all>
using typed_map =
    std::conditional_t<std::is_same_v<On, gpu>, gpu_map<Outputs, F, Inputs, Set>, host_map<Outputs, F, Inputs>>;

template <kernel_set Set = kernel_set::all, class On, class... Ts, class F, class... Inputs>
std::size_t call_map(const On& on, const request& wanted, const outputs<Ts...>& out, const F& f,
                     const Inputs&... inputs) {
  auto operands = erase_all(out, inputs...);
  const typed_map<On, outputs_of<Ts...>, F, decltype(list_inputs(inputs...)), Set> typed(f, list_inputs(inputs...));
  return perform_map(on, wanted, operands, sizeof...(Ts), typed.code());
}

/// The same with one kernel, for tensors so small that the wait for memory is all that counts.
template <class... Ts, class F, class... Inputs>
std::size_t call_small_map(const gpu& on, const request& wanted, const outputs<Ts...>& out, const F& f,
                           const Inputs&... inputs) {
  auto operands = erase_all(out, inputs...);
  const gpu_map<outputs_of<Ts...>, F, decltype(list_inputs(inputs...))> typed(f, list_inputs(inputs...));
  return perform_map(on, wanted, operands, sizeof...(Ts), typed.template narrow_code<tuning::small_map_depth>());
}

}  // namespace weft::detail

#pragma GCC visibility pop
