// Synchronized batch norm over an NCCL communicator. Include this, and link NCCL yourself.
//
// The arguments are as in weft/sync_batch_norm.hpp. Every rank makes the same calls in the same order, with the same
// number of channels, from a thread of its own whose current device is the communicator's, and outside any NCCL group.
// A rank whose check fails throws before its collective, so the others wait for it.
#pragma once

#include <nccl.h>

#include <weft/engine/values/transport.hpp>
#include <weft/sync_batch_norm.hpp>

#pragma GCC visibility push(hidden)

namespace weft {
namespace detail {

class nccl_transport final : public transport {
 public:
  explicit nccl_transport(ncclComm_t communicator) : communicator_(communicator) {}

  const char* locate(rank_place& place) const override {
    if (communicator_ == nullptr) return "it is null";
    ncclResult_t status = ncclCommUserRank(communicator_, &place.rank);
    if (status == ncclSuccess) status = ncclCommCount(communicator_, &place.ranks);
    if (status == ncclSuccess) status = ncclCommCuDevice(communicator_, &place.device);
    return failure(status);
  }

  const char* all_gather(const double* mine, double* all, std::size_t count, cudaStream_t stream) const override {
    return failure(enqueued(ncclAllGather(mine, all, count, ncclFloat64, communicator_, stream)));
  }

  const char* all_sum(double* values, std::size_t count, cudaStream_t stream) const override {
    return failure(enqueued(ncclAllReduce(values, values, count, ncclFloat64, ncclSum, communicator_, stream)));
  }

 private:
  static const char* failure(ncclResult_t status) {
    return status == ncclSuccess ? nullptr : ncclGetErrorString(status);
  }

  /// A non-blocking communicator may return before its kernel is on the stream, which the next stage must follow.
  [[nodiscard]] ncclResult_t enqueued(ncclResult_t status) const {
    while (status == ncclInProgress) {
      const ncclResult_t asked = ncclCommGetAsyncError(communicator_, &status);
      if (asked != ncclSuccess) return asked;
    }
    return status;
  }

  ncclComm_t communicator_;
};

}  // namespace detail

/// `batch_norm_train` on the batch that all the ranks hold together. It enqueues one all-gather on the executor's
/// stream, and does not synchronize.
inline void sync_batch_norm_train(const gpu& on, ncclComm_t communicator, const batch_norm_train_args& args) {
  detail::run_across(on, detail::nccl_transport{communicator}, args);
}

/// Its gradients, with one all-reduce. `grad_weight` and `grad_bias` are this rank's share, not the sum over ranks.
inline void sync_batch_norm_backward(const gpu& on, ncclComm_t communicator, const batch_norm_backward_args& args) {
  detail::run_across(on, detail::nccl_transport{communicator}, args);
}

}  // namespace weft

#pragma GCC visibility pop
