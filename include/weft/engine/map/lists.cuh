// The kernel of a map on lists, and the call that describes it to the compiled layer. Each block takes a tile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <weft/engine/core/erase_lists.hpp>
#include <weft/engine/device/cases.cuh>
#include <weft/engine/device/kernel.cuh>
#include <weft/engine/device/list_readers.cuh>
#include <weft/engine/device/writing.cuh>
#include <weft/engine/host/map_loop.hpp>
#include <weft/engine/map/accept.hpp>
#include <weft/engine/map/job.hpp>
#include <weft/engine/plan/list_calls.hpp>
#include <weft/launch.hpp>

#pragma GCC visibility push(hidden)

namespace weft::detail {

/// What a thread does with one batch.
template <class Outputs, class F, class... Inputs>
struct list_mapper;

template <class... Outputs, class F, class... Inputs>
struct list_mapper<output_list<Outputs...>, F, Inputs...> {
  const map_job<F, Inputs...>& job;
  const std::uint64_t* operands;

  template <class Tile, class Batch>
  __device__ __forceinline__ void operator()(const Tile& tile, const Batch& vectors) const {
    // Load.
    const list_readers<Batch, Inputs...> readers(job.inputs, operands + sizeof...(Outputs), tile, vectors);
#pragma unroll
    for (int k = 0; k < Batch::depth; ++k) {
      if (!vectors.has(k)) break;
      // Apply.
      output_vectors<Batch::width, Outputs...> results(no_address<Outputs>...);
      cases_of<F>::with(job.f, [&](const auto& chosen) { apply(chosen, readers, k, results); });
      // Store.
      (write<Outputs>(tile, vectors, k, results), ...);
      if (k == 0) admit_next_kernel();
    }
  }

 private:
  /// An output is located only when it is stored, which saves registers.
  template <class Output>
  static constexpr std::uint64_t no_address = 0;

  template <class Chosen, class Batch>
  __device__ __forceinline__ static void apply(const Chosen& f,
                                               [[maybe_unused]] const list_readers<Batch, Inputs...>& readers,
                                               [[maybe_unused]] int k,
                                               output_vectors<Batch::width, Outputs...>& results) {
#pragma unroll
    for (int j = 0; j < Batch::width; ++j) results.set(j, call_on_gpu(f, readers.template value_at<Inputs>(k, j)...));
  }

  template <class Output, class Tile, class Batch>
  __device__ __forceinline__ void write(const Tile& tile, const Batch& vectors, int k,
                                        const numbered_vector<Output, Batch::width>& result) const {
    using element = typename Output::element;
    const auto list = static_cast<int>(operands[Output::index]);
    const vector_place place = tile.template place_of<sizeof(element)>(list, vectors, k);
    if (place.is_whole<Batch::width, sizeof(element)>()) return store(place.address, result.elements);
#pragma unroll
    for (int j = 0; j < Batch::width; ++j)
      store(place.address + j * place.step, pack<element>::of(result.elements.get(j)));
  }
};

template <int Width, int Depth, int Words, class Outputs, class F, class... Inputs>
__global__ void __launch_bounds__(tuning::map_block)
    map_lists_kernel(const __grid_constant__ map_job<F, Inputs...> job,
                     const __grid_constant__ list_arguments<Outputs::count + sizeof...(Inputs), Words> arguments) {
  const F& f = job.f;
  // Only a kernel can inspect a __device__ lambda.
  constexpr bool callable = requires(typename Inputs::value... values) { f(values...); };
  static_assert(callable, "weft::map: the lambda must be callable with one value for each input");
  if constexpr (callable) {
    const list_mapper<Outputs, F, Inputs...> mapper{job, arguments.operands};
    for (const std::int64_t number : block_stride(arguments.plan.tiles)) {
      const list_tile<tuning::map_block, Width, Depth> tile(arguments.plan, arguments.directory, number);
      await_earlier_kernels();
      tile.for_each_batch(static_cast<int>(threadIdx.x), mapper);
    }
  }
}

/// The code refers to `job`.
template <class... Outputs, class F, class... Inputs>
list_code list_map_code(output_list<Outputs...> /*outputs*/, const map_job<F, Inputs...>& job) {
  static_assert(sizeof(job) <= tuning::max_list_job_bytes,
                "weft::each: the functor and values have at most 3072 bytes");
  using outputs = output_list<Outputs...>;
  constexpr int width =
      tuning::vector_width({int{sizeof(typename Outputs::element)}...}, {Inputs::streamed_bytes...}, {});
  constexpr int depth = tuning::map_depth(width, (Inputs::streamed_bytes + ... + 0));
  constexpr int words = tuning::long_directory_words(outputs::count + views_among<Inputs...>);
  return {{tuning::map_block, width, depth, words},
          erase_kernel(map_lists_kernel<width, depth, tuning::short_directory_words, outputs, F, Inputs...>),
          erase_kernel(map_lists_kernel<width, depth, words, outputs, F, Inputs...>),
          nullptr,
          bytes_of_job(job)};
}

template <class F, class... Inputs>
map_job<F, Inputs...> list_map_job(const F& f, const input_list<Inputs...>& inputs) {
  return {inputs, f};
}

/// Whether this is a map on lists that can be compiled. If not, it gives the one compile error.
template <class On, class Out, class F, class... Inputs>
constexpr bool accept_list_map() {
  if constexpr (!is_list<Out>) {
    static_assert(is_list<Out>, "weft::map: with a list among the arguments, every output must be a list from each()");
    return false;
  } else if constexpr (accept_beside_lists<Inputs...>()) {
    return accept_map<On, member_of<Out>, F, member_of<Inputs>...>();
  } else {
    return false;
  }
}

template <class On, class... Ts, class F, class... Inputs>
void call_list_map(const On& on, const request& wanted, const output_lists<Ts...>& out, const F& f,
                   const Inputs&... inputs) {
  auto erased = erase_with_lists(out, inputs...);
  const list_call call{erased.operands, erased.lists, sizeof...(Ts)};
  auto sources = sources_with_lists(inputs...);
  if constexpr (std::is_same_v<On, gpu>) {
    const auto job = list_map_job(f, sources);
    perform_list_map(on, wanted, call, list_map_code(outputs_of<Ts...>{}, job));
  } else {
    const host_map<outputs_of<Ts...>, F, decltype(sources)> typed(f, sources);
    perform_list_map(on, wanted, call, typed.code());
  }
}

}  // namespace weft::detail

#pragma GCC visibility pop
