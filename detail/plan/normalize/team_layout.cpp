#include "team_layout.hpp"

#include "costs.hpp"

namespace weft::detail {
namespace {

int ceil_power(int n) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(n))); }

/// Where the small arrays begin, counting from the end of the vectors.
struct small_arrays {
  int seat_notes, block_states, group_inputs, coefficients, bytes;

  small_arrays(const table_sizes& sizes, const resident_kernels& kernels, const arrangement& of) {
    const auto aligned = [](int size) { return parts_of(size, tuning::vector_bytes) * tuning::vector_bytes; };
    const int gaps = sizes.crosswise ? (of.slab_groups - 1) / kernels.width : 0;
    seat_notes = aligned(of.threads / tuning::warp * kernels.state_bytes);
    block_states = seat_notes + (of.joined_by == teamwork::grid ? aligned(sizeof(detail::seat_notes)) : 0);
    group_inputs =
        block_states + (of.joined_by == teamwork::cluster ? aligned(of.slab_groups * kernels.state_bytes) : 0);
    coefficients = group_inputs + aligned(owned_groups(of) * kernels.group_input_bytes);
    bytes = coefficients + (of.slab_groups + gaps) * kernels.coefficient_bytes;
  }
};

void lay_out_memory(const table_sizes& sizes, const resident_kernels& kernels, const arrangement& chosen,
                    resident_plan& plan) {
  const small_arrays arrays(sizes, kernels, chosen);
  const int start = vector_bytes_of(sizes, kernels, chosen);
  plan.warp_bytes = static_cast<unsigned>(start / (chosen.threads / tuning::warp));
  plan.warp_states_offset = static_cast<unsigned>(start);
  plan.seat_notes_offset = static_cast<unsigned>(start + arrays.seat_notes);
  plan.block_states_offset = static_cast<unsigned>(start + arrays.block_states);
  plan.group_inputs_offset = static_cast<unsigned>(start + arrays.group_inputs);
  plan.coefficients_offset = static_cast<unsigned>(start + arrays.coefficients);
  plan.shared_bytes = static_cast<unsigned>(start + arrays.bytes);
  if (chosen.joined_by != teamwork::grid) return;
  const int words =
      plan.state_places() * chosen.team * letter_words(kernels.state_bytes) + letter_words(kernels.coefficient_bytes);
  plan.mailboxes = aligned_scratch(static_cast<std::size_t>(chosen.teams * plan.seat_words()) * sizeof(unsigned));
  plan.scratch_bytes =
      plan.mailboxes + static_cast<std::size_t>(chosen.teams * chosen.slab_groups * words) * sizeof(std::uint64_t);
}

}  // namespace

int stride_of(const table_sizes& sizes, const arrangement& of) {
  if (sizes.pinned_rows == 0) return of.team * of.lanes;
  // A row's threads take whole cache lines if they can.
  constexpr int line = tuning::line_bytes / tuning::vector_bytes;
  const auto each = static_cast<int>(std::int64_t{of.team} * of.lanes / sizes.pinned_rows);
  return each >= line ? each / line * line : static_cast<int>(std::bit_floor(static_cast<unsigned>(each)));
}

int lanes_per_cell(const table_sizes& sizes, const arrangement& of) {
  const int stride = stride_of(sizes, of);
  return std::min({tuning::warp, of.lanes, stride & -stride});
}

int owned_groups(const arrangement& of) {
  const bool all =
      of.joined_by != teamwork::grid || of.slab_groups * of.team <= tuning::letters_per_thread * of.threads;
  return all ? of.slab_groups : parts_of(of.slab_groups, of.team);
}

int vector_bytes_of(const table_sizes& sizes, const resident_kernels& kernels, const arrangement& of) {
  const int vectors = std::min(of.vectors, of.kept * tuning::resident_depth(kernels.views)) * kernels.views;
  // Crosswise, the table of states must fit in their place.
  const int place = place_bytes(std::max(kernels.state_bytes, kernels.cell_bytes));
  const int table = sizes.crosswise ? parts_of(std::int64_t{kernels.width} * place, tuning::vector_bytes) : 0;
  return std::max(vectors, table) * of.threads * tuning::vector_bytes;
}

int other_bytes_of(const table_sizes& sizes, const resident_kernels& kernels, const arrangement& of) {
  return small_arrays(sizes, kernels, of).bytes;
}

resident_plan plan_for(const table_sizes& sizes, const team_limits& limits, const arrangement& chosen) {
  resident_plan plan;
  plan.crosswise = sizes.crosswise;
  plan.varies = sizes.varies;
  // A fringe is read twice, and shares its sectors with other rows.
  plan.evicts_inputs = sizes.row_fringe == 0;
  plan.evicts_outputs =
      outgrows_l2(sizes.columns * sizes.steps / (sizes.crosswise ? limits.kernels.width : 1), limits.l2_bytes);
  plan.joined_by = chosen.joined_by;
  plan.slabs = chosen.slabs;
  plan.teams = chosen.teams;
  const auto cycles = [](double ns) { return static_cast<unsigned>(std::min(ns * tuning::cycles_per_ns, 1e9)); };
  plan.patience[0] = cycles(tuning::first_team_patience_ns);
  plan.patience[1] = cycles(tuning::later_team_patience * estimated_time(sizes, limits, chosen, {}).whole);
  plan.team = small_divisor_of(chosen.team);
  plan.slots = small_divisor_of(chosen.slots);
  plan.lanes = small_divisor_of(chosen.lanes);
  plan.stride = stride_of(sizes, chosen);
  plan.pinned_rows = static_cast<int>(sizes.pinned_rows);
  plan.row_steps = static_cast<int>(sizes.steps / sizes.stretches());
  plan.by_stride = short_divisor(divisor_of(plan.stride));
  plan.cell_bits = std::countr_zero(static_cast<unsigned>(lanes_per_cell(sizes, chosen)));
  plan.column_cells = static_cast<int>(sizes.stretches()) * (plan.stride >> plan.cell_bits);
  plan.slab_columns = chosen.slab_groups * static_cast<int>(sizes.fold);
  plan.steps = static_cast<int>(sizes.steps);
  plan.vectors = chosen.vectors;
  plan.batches = chosen.batches;
  plan.kept = chosen.kept;
  plan.in_attic = chosen.in_attic;
  plan.slab_groups = chosen.slab_groups;
  plan.owned_groups = owned_groups(chosen);
  plan.cycle = small_divisor_of(sizes.cycle);
  plan.fold = small_divisor_of(sizes.fold);
  plan.span = small_divisor_of(sizes.cycle * sizes.fold);
  plan.mergers = chosen.lanes;
  if (sizes.crosswise) {
    const int parts = parts_of(chosen.lanes, limits.kernels.width) * plan.fold.value;
    plan.mergers = std::min(floor_power(chosen.threads / chosen.slab_groups), ceil_power(parts));
  }
  plan.team_mergers = chosen.joined_by == teamwork::block
                          ? plan.mergers
                          : std::min(floor_power(chosen.threads / plan.owned_groups), ceil_power(chosen.team));
  plan.launch = {dim3(static_cast<unsigned>(chosen.teams * chosen.team)), dim3(static_cast<unsigned>(chosen.threads))};
  lay_out_memory(sizes, limits.kernels, chosen, plan);
  plan.cells = aligned_scratch(plan.scratch_bytes);
  return plan;
}

}  // namespace weft::detail
