// Plans for fp16 views of memory that does not exist, walked on the host as the kernels walk them.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>
#include <utility>
#include <vector>
#include <weft/view.hpp>

#include "../../detail/plan/map/plan.hpp"
#include "../../detail/plan/reduce/plan.hpp"
#include "layouts.hpp"

namespace testing {

inline constexpr int half_width = 8;
inline constexpr std::uint64_t imagined_base = std::uint64_t{1} << 40;

struct machine {
  int architecture;
  weft::detail::device_facts facts;
};

constexpr machine machine_of(int architecture, int multiprocessors, int shared_bytes, weft::grid_limits grid = {}) {
  return {architecture,
          {.multiprocessors = multiprocessors,
           .threads_per_sm = architecture == 75 ? 1024 : (architecture == 120 ? 1536 : 2048),
           .registers_per_sm = 65'536,
           .shared_bytes_per_sm = shared_bytes,
           .shared_bytes_per_block = architecture >= 80 ? shared_bytes - 1024 : shared_bytes,
           .l2_bytes = multiprocessors * 400'000,
           .grid = grid,
           .bytes_per_ns = multiprocessors * 25.0}};
}

inline constexpr weft::detail::device_facts large_gpu = machine_of(90, 132, 233'472).facts;

/// One with the limits of sm_75, sm_80, sm_90, sm_100 or sm_120, or with a tiny grid.
const machine& any_machine(generator& random);

weft::view<__half> imagined(const placement& place);

using addresses = std::vector<std::uint64_t>;
/// (output, input) for each element.
using address_pairs = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

/// The address of each element of vector k of a batch, by the operand's access mode.
addresses vector_addresses(const weft::detail::lengthwise_path& path, const weft::detail::batch& vectors, int k,
                           int elements);

/// `walked` pairs each element of `in` with the element of `out` that broadcasts to its place in `shape`, once.
void check_walk(address_pairs walked, const weft::dims& shape, const placement& out, const placement& in);

enum class tiles : std::uint8_t { never, as_planned, always };

struct planned_map {
  weft::detail::map_plan plan;
  weft::detail::operand_plan operands[2];
  weft::detail::tiled_map_plan tiled;
  weft::detail::tile_operand tile_operands[2];

  planned_map(const placement& out, const placement& in, tiles wanted = tiles::never,
              const weft::detail::device_facts& device = large_gpu);
  [[nodiscard]] address_pairs walk() const;
};

struct planned_sum {
  weft::detail::group_plan totals;
  weft::detail::reduce_plan plan;
  weft::detail::operand_plan outputs[1];
  weft::detail::reduce_input inputs[1];
  struct {
    weft::detail::tiled_reduce_plan plan;
    weft::detail::tile_operand operands[2];
  } tiled;

  planned_sum(const placement& out, const placement& in, const weft::dims& axes,
              const weft::detail::device_facts& device = large_gpu, tiles wanted = tiles::as_planned);
  [[nodiscard]] address_pairs walk() const;
};

address_pairs walk_tiles(const planned_map& map);
address_pairs walk_tiles(const planned_sum& sum);

}  // namespace testing
