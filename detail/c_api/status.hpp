// Where exceptions end: each becomes a status, and a message for the calling thread.
#pragma once

#include <weft/weft.h>

#include "../support/message.hpp"

namespace weft::detail {

/// Call it only while handling an exception.
weft_status status_of_exception() noexcept;

template <class Work>
weft_status status_of(const Work& work) noexcept {
  try {
    work();
    return WEFT_SUCCESS;
  } catch (...) {
    return status_of_exception();
  }
}

template <class T>
T* require_pointer(const char* op, const char* name, T* pointer) {
  if (pointer == nullptr) fail(error_code::missing_argument, op, name, " is null, but is required");
  return pointer;
}

}  // namespace weft::detail
