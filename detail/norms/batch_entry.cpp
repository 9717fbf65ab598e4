// Batch norm's public calls.
#include "batch_arguments.hpp"
#include "entries.hpp"

namespace weft {
namespace {

using namespace detail;

template <class On, class Args>
std::size_t call(const On& on, const char* op, const Args& args, purpose aim) {
  const batch_arguments checked(op, args);
  return run_checked(on, aim, checked, args, checked.geometry());
}

}  // namespace

WEFT_DETAIL_DEFINE_NORM(batch_norm_train)
WEFT_DETAIL_DEFINE_NORM(batch_norm_eval)
WEFT_DETAIL_DEFINE_NORM(batch_norm_backward)

}  // namespace weft
