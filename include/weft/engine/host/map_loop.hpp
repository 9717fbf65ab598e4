// The host executor's inner loop for a map.
#pragma once

#include <type_traits>
#include <weft/engine/core/reducer_traits.hpp>
#include <weft/engine/core/results.hpp>
#include <weft/engine/host/strips.hpp>

namespace weft::detail {

template <class Outputs, class F, class Inputs>
struct map_loop;

template <class... Outputs, class F, class... Inputs>
struct map_loop<output_list<Outputs...>, F, input_list<Inputs...>> {
  input_list<Inputs...> inputs;
  const F& f;

  static void run(const void* job, const strip* strips, int count) {
    const auto& self = *static_cast<const map_loop*>(job);
    apply(count, self.f, __builtin_addressof(element_at<typename Outputs::element>(strips[Outputs::index].first))...,
          {source_in<Inputs>(self.inputs), strips[sizeof...(Outputs) + Inputs::index]}...);
  }

 private:
  static void apply(int count, const F& f, typename Outputs::element*... arrays,
                    const strip_values<typename Inputs::source_type>... values) {
    WEFT_DETAIL_INDEPENDENT
    for (int j = 0; j < count; ++j) {
      const auto result = f(values[j]...);
      ((arrays[j] = Outputs::from(result)), ...);
    }
  }
};

/// A float on its way to a narrow output is rounded after the loop.
template <class Output, class Result>
using output_for_host = std::conditional_t<narrow_float<typename Output::element> &&
                                               std::is_same_v<decltype(Output::part_of(instance_of<Result>())), float>,
                                           typename Output::template as<float>, Output>;

template <class Outputs, class F, class Inputs>
class host_map;

template <class... Outputs, class F, class... Inputs>
class host_map<output_list<Outputs...>, F, input_list<Inputs...>> {
  using result = std::remove_cvref_t<std::invoke_result_t<const F&, typename Inputs::value...>>;
  using loop = map_loop<output_list<output_for_host<Outputs, result>...>, F,
                        decltype(for_host(instance_of<input_list<Inputs...>>()))>;
  static constexpr strip_format formats[] = {
      array_format<typename Outputs::element, typename output_for_host<Outputs, result>::element>()...,
      format_for<typename Inputs::source_type>()...};

 public:
  host_map(const F& f, const input_list<Inputs...>& inputs) : job_{for_host(inputs), f} {}

  [[nodiscard]] map_code<host> code() const { return {formats, loop::run, &job_}; }

 private:
  loop job_;
};

}  // namespace weft::detail
