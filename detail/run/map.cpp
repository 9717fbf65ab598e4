// Runs a map, and a per-group step by itself, which is planned as a map is.
#include <cstddef>
#include <vector>

#include "../host/loops.hpp"
#include "../plan/explain.hpp"
#include "../plan/map/plan.hpp"
#include "../plan/misses.hpp"
#include "parts.hpp"

namespace weft::detail {
namespace {

schedule map_in_tiles(const problem& work, const map_code<gpu>& code, const device_facts& device,
                      std::string* explanation) {
  std::vector<tile_operand> operands(work.operands.size());
  const tiled_map_plan plan = plan_tiled_map(work, device, operands);
  if (explanation != nullptr) *explanation = explain(work, plan, operands);
  schedule result;
  launch_packer(result, work, {code.tiles, plan.launch, plan.shared_bytes})
      .add(plan)
      .add_operands<tile_operand>(operands, 0, tile_addresses);
  return result;
}

void carry_out(const gpu& on, const request& wanted, const problem& work, const map_code<gpu>& code) {
  if (wanted.aim == purpose::measure) load_kernels(work.op, {code.wide, code.narrow, code.tiles});
  if (wanted.explanation != nullptr) schedule_map(on, work, code, wanted.explanation);
  if (wanted.runs()) schedule_map(on, work, code)->enqueue(on, work, code.job, nullptr);
}

void carry_out(const gpu& on, const request& wanted, const problem& work, const group_code<gpu>& code) {
  if (wanted.aim == purpose::measure) load_kernels(work.op, {code.kernel});
  if (!wanted.runs() || product(work.shape) == 0) return;
  const auto make = [&](const device_facts& device) {
    std::vector<operand_plan> operands(work.operands.size());
    const index_space groups = plan_in_order(work, operands);
    schedule result;
    launch_packer(result, work, {code.kernel, grid_for(groups.size, tuning::map_block, device.grid)})
        .add(groups)
        .add_operands<operand_plan>(operands, 0, {offsetof(operand_plan, base)});
    return result;
  };
  remembered(on, work, code.kernel, false, make)->enqueue(on, work, code.job, nullptr);
}

void carry_out(const host& /*on*/, const request& wanted, const problem& work, const map_code<host>& code) {
  if (wanted.explanation != nullptr) *wanted.explanation = explain_host(work);
  if (wanted.runs()) map_on_host(work, code);
}

template <class On, class Code>
std::size_t perform_over(const On& on, const request& wanted, std::span<operand> operands, int outputs,
                         const dims& shape, const Code& code) {
  problem work = bind_map(wanted.op, operands, outputs, shape);
  work.follows_a_sweep = wanted.follows_a_sweep;
  check_for(on, wanted, operands);
  carry_out(on, wanted, work, code);
  return 0;
}

}  // namespace

void load_kernels(const char* op, std::initializer_list<const void*> kernels) {
  for (const void* const kernel : kernels) {
    if (kernel != nullptr) (void)facts_for(kernel, op);
  }
}

shared_schedule schedule_map(const gpu& on, const problem& work, const map_code<gpu>& code, std::string* explanation) {
  return remembered(on, work, code.wide, explanation != nullptr, [&](const device_facts& device) {
    std::vector<operand_plan> operands(work.operands.size());
    map_kernels kernels = code.kernels;
    kernels.tiled |= code.narrow == nullptr;
    const map_plan plan = plan_map(work, kernels, device, operands);
    if (code.narrow == nullptr && (plan.needs_tiles || plan.width == 1)) return schedule{};
    schedule result = plan.needs_tiles ? map_in_tiles(work, code, device, explanation) : schedule{};
    if (explanation != nullptr && !plan.needs_tiles) *explanation = explain(work, plan, operands);
    if (explanation != nullptr) *explanation += misses_of(work, kernels, plan, operands);
    if (plan.needs_tiles || plan.space.size == 0) return result;
    launch_packer(result, work, {plan.width > 1 ? code.wide : code.narrow, plan.launch})
        .add(plan)
        .add_operands<operand_plan>(operands, 0, {offsetof(operand_plan, base)});
    return result;
  });
}

template <class On>
std::size_t perform_map(const On& on, const request& wanted, std::span<operand> operands, int outputs,
                        const map_code<On>& code) {
  return perform_over(on, wanted, operands, outputs, operands[0].own.shape, code);
}

template <class On>
std::size_t perform_groups(const On& on, const request& wanted, std::span<operand> operands, int outputs,
                           const dims& groups, const group_code<On>& code) {
  return perform_over(on, wanted, operands, outputs, groups, code);
}

template std::size_t perform_map(const gpu&, const request&, std::span<operand>, int, const map_code<gpu>&);
template std::size_t perform_map(const host&, const request&, std::span<operand>, int, const map_code<host>&);
template std::size_t perform_groups(const gpu&, const request&, std::span<operand>, int, const dims&,
                                    const group_code<gpu>&);
template std::size_t perform_groups(const host&, const request&, std::span<operand>, int, const dims&,
                                    const group_code<host>&);

}  // namespace weft::detail
