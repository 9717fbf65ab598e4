// The C function through which native.py calls an op.
#include <exception>
#include <span>

#include "ops.hpp"

/// Mirrors native.Description.
struct description {
  void* data;
  std::int64_t dtype;
  std::int64_t rank;
  std::int64_t shape[weft::max_rank];
  std::int64_t strides[weft::max_rank];
};

namespace {

bench::op_table all_ops() {
  bench::op_table ops = bench::map_ops();
  ops.merge(bench::reduction_ops());
  ops.merge(bench::norm_ops());
  ops.merge(bench::own_norm_ops());
  ops.merge(bench::cub_ops());
  ops.merge(bench::holding_ops());
  return ops;
}

std::vector<weft::any_view> views_of(const description* tensors, std::size_t count) {
  std::vector<weft::any_view> views;
  for (const description& one : std::span(tensors, count)) {
    const auto rank = static_cast<std::size_t>(one.rank);
    views.emplace_back(one.data, static_cast<weft::dtype>(one.dtype), std::span(one.shape, rank),
                       std::span(one.strides, rank));
  }
  return views;
}

}  // namespace

/// Enqueues the op. Returns null, or why it failed.
extern "C" const char* run_op(const char* name, const description* outputs, std::size_t output_count,
                              const description* inputs, std::size_t input_count, const std::int64_t* axes,
                              std::size_t axis_count, cudaStream_t stream, void* scratch, std::size_t scratch_bytes) {
  static std::string failure;
  try {
    static const bench::op_table ops = all_ops();
    ops.at(name)({weft::gpu{stream}.with_scratch(scratch, scratch_bytes), views_of(outputs, output_count),
                  views_of(inputs, input_count), std::span(axes, axis_count), scratch, scratch_bytes});
    return nullptr;
  } catch (const std::exception& thrown) {
    failure = thrown.what();
    return failure.c_str();
  }
}
