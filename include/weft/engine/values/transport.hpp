// The compiled side of weft/nccl.hpp. It knows no collective library, so weft builds without one.
#pragma once

#include <cstddef>
#include <weft/batch_norm.hpp>

namespace weft::detail {

struct rank_place {
  int rank = 0;
  int ranks = 0;
  int device = 0;
};

/// Collectives that are enqueued on a stream, and work in place. Each call returns null, or why it failed.
class transport {
 public:
  virtual const char* locate(rank_place& place) const = 0;
  /// `all` has `count` values for each rank, among them `mine`.
  virtual const char* all_gather(const double* mine, double* all, std::size_t count, cudaStream_t stream) const = 0;
  virtual const char* all_sum(double* values, std::size_t count, cudaStream_t stream) const = 0;

 protected:
  ~transport() = default;
};

/// All the stages of a step. Every check comes before the collective.
void run_across(const gpu& on, const transport& link, const batch_norm_train_args& args);
void run_across(const gpu& on, const transport& link, const batch_norm_backward_args& args);

}  // namespace weft::detail
