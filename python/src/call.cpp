#include "call.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <string_view>
#include <utility>

#include "../../detail/adapters/dlpack.hpp"
#include "../../detail/cuda/runtime.hpp"
#include "../../detail/cuda/status.hpp"
#include "library_scratch.hpp"

namespace weft::python {
namespace {

using detail::check_cuda;
using detail::fail;

/// An integer, or a stream of PyTorch, CuPy, PyCUDA or any library that has `__cuda_stream__`.
cudaStream_t stream_of(const char* op, nb::handle stream) {
  nb::object handle = nb::borrow(stream);
  if (nb::hasattr(stream, "__cuda_stream__")) {
    handle = stream.attr("__cuda_stream__")()[1];
  } else {
    for (const char* const name : {"cuda_stream", "ptr", "handle"}) handle = nb::getattr(stream, name, handle);
  }
  std::uintptr_t number = 0;
  if (nb::try_cast(handle, number)) return stream_at(number);
  fail(error_code::bad_dtype, op, "stream is a ", nb::inst_name(stream).c_str(), ", not a CUDA stream or its handle");
}

using event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

event end_of(const char* op, cudaStream_t stream) {
  cudaEvent_t made = nullptr;
  check_cuda(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), op, "making an event");
  event result{made, cudaEventDestroy};
  check_cuda(cudaEventRecord(made, stream), op, "recording an event");
  return result;
}

void order(const char* op, cudaStream_t earlier, cudaStream_t later) {
  check_cuda(cudaStreamWaitEvent(later, end_of(op, earlier).get()), op, "ordering two streams");
}

/// A library that does not name its stream, such as JAX, could reuse a dropped array's memory under weft's kernel. So
/// its capsules are kept until a later call finds that kernel finished.
void keep_until_done(const char* op, cudaStream_t stream, std::vector<nb::object> capsules) {
  cudaStreamCaptureStatus capture{};
  check_cuda(cudaStreamIsCapturing(stream, &capture), op, "querying the stream");
  if (capture != cudaStreamCaptureStatusNone) return;  // A graph's arrays must outlive it anyway.
  // It is never destroyed, since that would be after the interpreter.
  static auto& kept = *new std::deque<std::pair<event, std::vector<nb::object>>>;
  while (!kept.empty() && cudaEventQuery(kept.front().first.get()) != cudaErrorNotReady) {
    const auto done = std::move(kept.front());  // Releasing it may run Python, and so another thread.
    kept.pop_front();
  }
  kept.emplace_back(end_of(op, stream), std::move(capsules));
}

}  // namespace

call::call(const char* op, nb::handle stream) : op_(op), stream_(stream.is_none() ? nullptr : stream_of(op, stream)) {}

any_view call::view_of(const char* name, nb::handle array, bool written) {
  if (array.is_none()) return {};
  try {
    return open(array, written);
  } catch (const error& failure) {
    const std::string_view message = failure.what();
    fail(failure.code(), op_, name, ": ", std::string(message.substr(message.find(": ") + 2)));
  }
}

any_view call::open(nb::handle array, bool written) {
  const array_type type = array_type_of(array);
  foreign_array foreign(type.torch == torch_type::none ? array : tensors_.in_memory(array, type.torch, written),
                        type.table);
  // An array on another device is refused below, so one answer serves all of a library's.
  if (library_ != nullptr && type.table == library_)
    return detail::view_of_dlpack(gpu{stream_}, foreign.open(stream_, written));
  cudaStream_t home = foreign.home_stream();
  if (!std::exchange(has_executor_, true)) {
    if (!foreign.is_on_gpu() && stream_ != nullptr)
      fail(error_code::invalid_argument, op_, "a stream was given, but the array is not on a GPU");
    if (foreign.is_on_gpu() && stream_ == nullptr) stream_ = home != nullptr ? home : cudaStreamLegacy;
    if (foreign.is_on_gpu() && home == stream_) library_ = type.table;
  }
  const detail::dlpack_fields& fields = foreign.open(stream_, written);
  if (foreign.capsule().is_valid()) {
    capsules_.push_back(foreign.capsule());
    has_homeless_capsule_ |= home == nullptr;
  }
  if (stream_ == nullptr) return detail::view_of_dlpack(host{}, fields);
  if (home != nullptr && home != stream_ && std::ranges::count(others_, home) == 0) others_.push_back(home);
  return detail::view_of_dlpack(gpu{stream_}, fields);
}

gpu call::enter_stream() {
  detail::gpu_options options{.stream = stream_};
  for (cudaStream_t other : others_) order(op_, other, options.stream);
  if (library_ != nullptr && library_->allocate != nullptr) options.allocator = allocator_of(*library_, op_);
  return gpu{options};
}

void call::leave_stream() {
  for (cudaStream_t other : others_) order(op_, stream_, other);
  if (has_homeless_capsule_) keep_until_done(op_, stream_, std::move(capsules_));
}

}  // namespace weft::python
