// Describes a normalize to the compiled layer, which picks one pass or two.
#pragma once

#include <cstddef>
#include <span>
#include <weft/engine/map/call.cuh>
#include <weft/engine/normalize/passes.hpp>
#include <weft/engine/normalize/resident.cuh>
#include <weft/engine/normalize/rows.cuh>
#include <weft/engine/normalize/steps.hpp>
#include <weft/engine/reduce/accept.hpp>
#include <weft/engine/reduce/call.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

template <class Out>
constexpr bool accept_normalize() {
  static_assert(!adds_to_output<Out>, "weft::normalize: add_to is for group outputs; pass the output as an input too");
  return accept_operands<Out>() && !adds_to_output<Out>;
}

template <class... Outputs, class Reducer, class Group, class F, class... Summed, class... More>
resident_code one_pass_code(
    const normalize_job<output_list<Outputs...>, Reducer, Group, F, input_list<Summed...>, input_list<More...>>& job) {
  using job_type = std::remove_cvref_t<decltype(job)>;
  constexpr int width =
      tuning::vector_width({int{sizeof(typename Outputs::element)}..., Summed::view_bytes..., More::view_bytes...},
                           {Summed::element_bytes..., More::element_bytes...});
  constexpr int views = views_among<Summed...>;
  constexpr int state_bytes = sizeof(typename job_type::state);
  constexpr int group_input_bytes = Group::operand_count == Group::output_count ? 0 : sizeof(typename Group::values);
  constexpr int coefficient_bytes = sizeof(typename job_type::coefficients);
  // An asynchronous copy moves four bytes at least.
  constexpr bool copies = ((Summed::streamed_bytes == 0 || Summed::streamed_bytes * width >= 4) && ...);
  constexpr bool takes_position = (std::is_same_v<typename Summed::source_type, ordinal> || ...);
  if constexpr (views > 0 && copies && !takes_position &&
                tuning::fits_resident(width, state_bytes, coefficient_bytes)) {
    return {{width, views, state_bytes, group_input_bytes, coefficient_bytes,
             resident_block<false, width, job_type>::most_threads},
            erase_kernel(normalize_kernel<false, width, job_type>),
            erase_kernel(normalize_kernel<true, width, job_type>),
            erase_kernel(normalize_rows_kernel<width, job_type>),
            bytes_of_job(job)};
  } else {
    return {};
  }
}

/// The first two steps as a reduction. It holds their job, and `code` refers to that.
template <class On, class Reducer, class Summed, class Group>
class first_pass {
  using coefficients = coefficients_of<Reducer, Group>;

 public:
  first_pass(const summary_step<Reducer, Summed>& first, const Group& group)
      : typed_(first.accumulator, {group}, first.inputs), needs_elements_(first.needs_elements) {}

  [[nodiscard]] normalize_code<On> code(std::size_t outputs, std::size_t more) const {
    return {{Group::output_count, Group::operand_count - Group::output_count, outputs, Summed::count, more},
            needs_elements_,
            sizeof(coefficients),
            alignof(coefficients),
            typed_.code()};
  }

 private:
  typed_reduce<On, Reducer, keep_coefficients<Group, coefficients>, Summed> typed_;
  bool needs_elements_;
};

template <class On, class... Ts, class Reducer, class Summed, class Second, class F, class More>
std::size_t call_normalize(const On& on, const request& wanted, const outputs<Ts...>& out,
                           const summary_step<Reducer, Summed>& first, const Second& second,
                           const per_element_step<F, More>& third) {
  using group = decltype(second.template typed<1>());
  using job_type = normalize_job<outputs_of<Ts...>, Reducer, group, F, Summed, More>;
  const job_type job{first.accumulator, second.template typed<1>(), third.functor, first.inputs, third.inputs};
  const first_pass<On, Reducer, Summed, group> summing(first, job.group);
  const auto inputs = second_pass_inputs(job, static_cast<const typename job_type::passed_inputs*>(nullptr), job.more);
  const typed_map<On, outputs_of<Ts...>, F, std::remove_const_t<decltype(inputs)>> applying(job.f, inputs);

  normalize_code<On> code = summing.code(sizeof...(Ts), More::count);
  code.second_pass = applying.code();
  if constexpr (std::is_same_v<On, gpu>) code.one_pass = one_pass_code(job);
  const auto targets = erase_all(out);
  const std::span<const operand> parts[] = {second.operands, targets, first.operands, third.operands};
  return perform_normalize(on, wanted, parts, first.reduced, code);
}

/// The same with no group functor.
template <class On, class Out, class First, class Third>
std::size_t call_normalize(const On& on, const request& wanted, const Out& out, const First& first,
                           const Third& third) {
  return call_normalize(on, wanted, out, first, make_per_group(outputs<>{}, result_as_it_is{}), third);
}

/// The first two steps alone, over the shape of the reducer's inputs. They use the kernels of a whole normalize's first
/// pass.
template <class On, class Reducer, class Summed, class Second>
std::size_t call_summary(const On& on, const request& wanted, const summary_step<Reducer, Summed>& first,
                         const Second& second) {
  const auto group = second.template typed<1>();
  const first_pass<On, Reducer, Summed, std::remove_const_t<decltype(group)>> summing(first, group);
  const std::span<const operand> parts[] = {second.operands, first.operands};
  return perform_normalize(on, wanted, parts, first.reduced, summing.code(0, 0));
}

}  // namespace weft::detail

#pragma GCC visibility pop
