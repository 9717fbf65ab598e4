// Describes a normalize to the compiled layer, which picks one pass or two.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <weft/engine/normalize/one_pass.cuh>
#include <weft/engine/normalize/passes.hpp>
#include <weft/engine/normalize/steps.hpp>
#include <weft/engine/reduce/reducing_map.cuh>

#pragma GCC visibility push(hidden)

namespace weft::detail {

/// The first two steps as a reduction.
template <class On, class Reducer, class Summed, class Group, kernel_set Set>
using first_pass = typed_reduce<On, Reducer, keep_coefficients<Group, coefficients_of<Reducer, Group>>, Summed, Set>;

/// A normalize's outputs, and its last step as a map with these `Inputs`.
template <class Out, class F, class Inputs>
struct last_step;

template <class... Ts, class F, class Inputs>
struct last_step<outputs<Ts...>, F, Inputs> {
  using elements = outputs_of<Ts...>;
  static constexpr std::span<const total_facts> facts{};

  static no_totals totals(const outputs<Ts...>& /*out*/) { return {}; }
  static auto erase_elements(const outputs<Ts...>& out) { return erase_all(out); }
  static operand_span erase_totals(const outputs<Ts...>& /*out*/) { return {}; }

  template <class On, kernel_set Set>
  struct pass : typed_map<On, elements, F, Inputs, Set> {
    pass(const outputs<Ts...>& /*out*/, const F& f, const Inputs& inputs)
        : typed_map<On, elements, F, Inputs, Set>(f, inputs) {}
    void add_to(normalize_code<On>& whole) const { whole.second_pass = this->code(); }
  };
};

template <class... Parts, class F, class... Inputs>
struct last_step<mixed_outputs<Parts...>, F, input_list<Inputs...>>
    : sorted_outputs<mixed_outputs<Parts...>, std::decay_t<std::invoke_result_t<const F&, typename Inputs::value...>>> {
  using sorted = typename last_step::sorted_outputs;
  static_assert(accept_totals<mixed_outputs<Parts...>, F, typename Inputs::value...>());

  static totals_job<typename sorted::reducer, typename sorted::sink> totals(const mixed_outputs<Parts...>& out) {
    return {sorted::reducer_of(out), sorted::sink_of(out)};
  }

  template <class On, kernel_set Set>
  struct pass : reducing_map<On, sorted, F, input_list<Inputs...>, Set> {
    using reducing_map<On, sorted, F, input_list<Inputs...>, Set>::reducing_map;
    void add_to(normalize_code<On>& whole) const { whole.reducing_pass = this->code(); }
  };
};

/// A whole normalize. It holds the job and the operands, and refers to the steps.
template <class Out, class First, class Second, class Third>
class typed_normalize {
  using reducer = decltype(First::accumulator);
  using summed = decltype(First::inputs);
  using group = decltype(instance_of<Second>().template typed<1>());
  using functor = decltype(Third::functor);
  using coefficients = coefficients_of<reducer, group>;

  static auto last_inputs(const First& first, const Third& third) {
    return second_pass_inputs<coefficients>(first.inputs, static_cast<const typename passed_on<summed>::type*>(nullptr),
                                            third.inputs);
  }
  using inputs = decltype(last_inputs(instance_of<First>(), instance_of<Third>()));
  using last = last_step<Out, functor, inputs>;
  using job = normalize_job<typename last::elements, decltype(last::totals(instance_of<Out>())), reducer, group,
                            functor, summed, decltype(Third::inputs)>;

 public:
  typed_normalize(const Out& out, const First& first, const Second& second, const Third& third)
      : out_(out),
        first_(first),
        third_(third),
        job_{last::totals(out), first.accumulator, second.template typed<1>(),
             third.functor,     first.inputs,      third.inputs},
        elements_(last::erase_elements(out)),
        totals_(last::erase_totals(out)),
        parts_{second.operands, elements_, first.operands, third.operands, totals_},
        form_{{group::output_count, group::operand_count - group::output_count, elements_.size(), first.operands.size(),
               third.operands.size(), totals_.size()},
              first.reduced,
              first.needs_elements,
              last::facts} {}

  template <kernel_set Set = kernel_set::all, class On>
  std::size_t perform(const On& on, const request& wanted) const {  // NOLINT(modernize-use-nodiscard)
    const first_pass<On, reducer, summed, group, Set> summing(job_.reducer, {job_.group}, job_.summed);
    const typename last::template pass<On, Set> applying(out_, job_.f, last_inputs(first_, third_));
    normalize_code<On> code{sizeof(coefficients), alignof(coefficients), summing.code()};
    applying.add_to(code);
    if constexpr (std::is_same_v<On, gpu>) code.one_pass = one_pass_kernels<job>::template of<Set>(job_);
    return perform_normalize(on, wanted, parts_, form_, code);
  }

  /// See `normalize_counts`. The outputs of elements then only give a layout.
  void want_totals_alone() { form_.counts.totals_alone = true; }

  /// It compiles one kernel in the place of ten, for a caller that has another way to take other layouts.
  [[nodiscard]] std::optional<std::size_t> try_rows(const gpu& on, const request& wanted) const {
    return perform_on_rows(on, wanted, parts_, form_, one_pass_kernels<job>::for_rows(job_));
  }

 private:
  const Out& out_;
  const First& first_;
  const Third& third_;
  job job_;
  decltype(last::erase_elements(instance_of<Out>())) elements_;
  decltype(last::erase_totals(instance_of<Out>())) totals_;
  operand_span parts_[5];
  normalize_form form_;
};

template <kernel_set Set = kernel_set::all, class On, class Out, class First, class Second, class Third>
std::size_t call_normalize(const On& on, const request& wanted, const Out& out, const First& first,
                           const Second& second, const Third& third) {
  return typed_normalize(out, first, second, third).template perform<Set>(on, wanted);
}

/// The same with no group functor.
template <class On, class Out, class First, class Third>
std::size_t call_normalize(const On& on, const request& wanted, const Out& out, const First& first,
                           const Third& third) {
  return call_normalize(on, wanted, out, first, make_per_group(outputs<>{}, result_as_it_is{}), third);
}

/// The first two steps alone, over the shape of the reducer's inputs. They use the kernels of a whole normalize's first
/// pass.
template <kernel_set Set, class On, class Reducer, class Summed, class Second>
std::size_t call_summary(const On& on, const request& wanted, const summary_step<Reducer, Summed>& first,
                         const Second& second) {
  using group = decltype(second.template typed<1>());
  using coefficients = coefficients_of<Reducer, group>;
  const first_pass<On, Reducer, Summed, group, Set> summing(first.accumulator, {second.template typed<1>()},
                                                            first.inputs);
  const operand_span parts[] = {second.operands, first.operands};
  const normalize_counts counts{group::output_count, group::operand_count - group::output_count, 0, Summed::count, 0};
  return perform_normalize(on, wanted, parts, {counts, first.reduced, first.needs_elements},
                           normalize_code<On>{sizeof(coefficients), alignof(coefficients), summing.code()});
}

}  // namespace weft::detail

#pragma GCC visibility pop
