// Layer, RMS, group and instance norm in their common form.
#include <weft/normalize.cuh>

#include "checked.hpp"
#include "functors.hpp"

namespace weft::detail {

template <class On>
std::size_t run_sample_norm(const On& on, const request& wanted, const sample_forward& args) {
  return for_dtype(args.input.dtype(), [&]<class T>() {
    using real = widened<T>;
    const auto summary = summarize(moments{}, args.reduced, args.input.as<T>());
    const auto finish = per_group(outs(write_as<real>(args.save_mean), write_as<real>(args.save_invstd)),
                                  finish_sample<real>{static_cast<real>(args.eps), args.centered});
    const auto run = [&](const auto& apply) {
      return call_normalize(on, wanted, outs(args.output.as<T>()), summary, finish,
                            per_element(apply, read_as<real>(args.weight, 1), read_as<real>(args.bias)));
    };
    return args.silu ? run(apply_sample<real, true>{}) : run(apply_sample<real, false>{});
  });
}

template std::size_t run_sample_norm(const gpu&, const request&, const sample_forward&);
template std::size_t run_sample_norm(const host&, const request&, const sample_forward&);

}  // namespace weft::detail
