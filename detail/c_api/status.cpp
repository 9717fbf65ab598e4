#include "status.hpp"

#include <array>
#include <cstdio>
#include <new>

namespace weft::detail {
namespace {

static_assert(WEFT_INVALID_ARGUMENT == static_cast<int>(error_code::invalid_argument) &&
              WEFT_NULL_ARGUMENT == static_cast<int>(error_code::missing_argument) &&
              WEFT_BAD_SHAPE == static_cast<int>(error_code::bad_shape) &&
              WEFT_BAD_DTYPE == static_cast<int>(error_code::bad_dtype) &&
              WEFT_OVERLAP == static_cast<int>(error_code::overlap) &&
              WEFT_UNREACHABLE_MEMORY == static_cast<int>(error_code::unreachable_memory) &&
              WEFT_WORKSPACE_TOO_SMALL == static_cast<int>(error_code::scratch_too_small) &&
              WEFT_CUDA_FAILURE == static_cast<int>(error_code::cuda_failure));

/// An array, so that keeping a message cannot fail. It holds the shapes and strides of two tensors of any size.
thread_local std::array<char, 1024> last_error{};

weft_status remember(weft_status status, const char* prefix, const char* message) {
  (void)std::snprintf(last_error.data(), last_error.size(), "%s%s", prefix, message);
  return status;
}

}  // namespace

weft_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const error& failure) {
    return remember(static_cast<weft_status>(failure.code()), "", failure.what());
  } catch (const std::bad_alloc&) {
    return remember(WEFT_OUT_OF_HOST_MEMORY, "weft: ", "the host is out of memory");
  } catch (const std::exception& failure) {
    return remember(WEFT_INTERNAL_ERROR, "weft: internal error: ", failure.what());
  } catch (...) {
    return remember(WEFT_INTERNAL_ERROR, "weft: internal error: ", "an unknown exception");
  }
}

}  // namespace weft::detail

const char* weft_last_error() { return weft::detail::last_error.data(); }
