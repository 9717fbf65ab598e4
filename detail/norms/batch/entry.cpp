// Batch norm's public calls.
#include "../entries.hpp"
#include "arguments.hpp"

namespace weft {
namespace {

using namespace detail;

template <class On, class Args, class... Momentum>
std::size_t perform_batch_norm(const On& on, const char* op, const Args& args, purpose aim,
                               const Momentum&... momentum) {
  batch_arguments checked(op, args);
  (checked.add_momentum(momentum), ...);
  return checked.then(on, aim, [&](const request& wanted) {
    return run_batch_norm(on, wanted, args, checked.geometry(), momentum...);
  });
}

}  // namespace

WEFT_DETAIL_DEFINE_NORM(batch_norm_train, perform_batch_norm)
WEFT_DETAIL_DEFINE_NORM(batch_norm_eval, perform_batch_norm)
WEFT_DETAIL_DEFINE_NORM(batch_norm_backward, perform_batch_norm)

void detail::batch_norm_train_blending(const gpu& on, const batch_norm_train_args& args,
                                       const any_const_view& momentum) {
  perform_batch_norm(on, "batch_norm_train", args, purpose::run, momentum);
}

void detail::batch_norm_train_blending(const host& on, const batch_norm_train_args& args,
                                       const any_const_view& momentum) {
  perform_batch_norm(on, "batch_norm_train", args, purpose::run, momentum);
}

}  // namespace weft
