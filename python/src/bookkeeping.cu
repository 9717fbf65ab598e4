#include <cmath>
#include <weft/map.cuh>

#include "bookkeeping.hpp"

namespace weft::python {
namespace {

template <class Real>
struct mean_and_invstd {
  Real eps;

  struct result {
    Real mean, invstd;
  };

  WEFT_HOST_DEVICE result operator()(Real mean, Real variance) const { return {mean, 1 / std::sqrt(variance + eps)}; }
};

template <class On>
void save_on(const On& on, const batch_norm_train_args& args) {
  dispatch<float, double>(args.save_mean.dtype(), [&]<class Real>() {
    map(on, outs(args.save_mean.as<Real>(), args.save_invstd.as<Real>()),
        mean_and_invstd<Real>{static_cast<Real>(args.eps)}, read_as<Real>(args.running_mean),
        read_as<Real>(args.running_var));
  });
}

}  // namespace

void save_running(const gpu& on, const batch_norm_train_args& args) { save_on(on, args); }
void save_running(const host& on, const batch_norm_train_args& args) { save_on(on, args); }

void count_batch(const gpu& on, const view<std::int64_t>& batches) { map(on, batches, plus{}, batches, 1); }
void count_batch(const host& on, const view<std::int64_t>& batches) { map(on, batches, plus{}, batches, 1); }

}  // namespace weft::python
