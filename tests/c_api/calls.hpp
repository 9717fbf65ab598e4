// The tests' tensors as C descriptions, and both phases of a call.
#pragma once

#include <weft/weft.h>

#include <memory>

#include "../support/tensor.hpp"

namespace testing {

template <class On>
inline constexpr std::int32_t device_of = std::is_same_v<On, weft::gpu> ? 0 : WEFT_HOST;

/// It converts to the pointer that a call takes. Its `data` lies before the first element, so that offsets count.
class described {
 public:
  static constexpr std::int64_t offset = 3;

  template <class On, class T>
  described(const On& /*on*/, const weft::view<T>& of)
      : shape_(of.shape()),
        strides_(of.strides()),
        fields{of.data() - offset,
               static_cast<weft_dtype>(weft::dtype_of<T>),
               static_cast<std::int32_t>(of.rank()),
               shape_.begin(),
               strides_.begin(),
               offset,
               device_of<On>} {}
  template <class On, class T>
  described(const On& on, const tensor<T>& of) : described(on, of.view()) {}
  described(const described&) = delete;
  described& operator=(const described&) = delete;

  operator const weft_tensor*() const { return &fields; }

 private:
  weft::dims shape_, strides_;

 public:
  weft_tensor fields;
};

/// `d(x)` describes a tensor or view until the end of the statement.
template <class On>
auto describer(const On& on) {
  return [on](const auto& of) { return described(on, of); };
}

using second_call = weft_status (*)(void*, size_t, const weft_executor*, void*);

/// The two results of a first call.
struct planned {
  std::size_t bytes = 0;
  weft_executor* executor = nullptr;

  planned() = default;
  planned(const planned&) = delete;
  planned& operator=(const planned&) = delete;
  ~planned() { weft_executor_destroy(executor); }

  /// With a new workspace, which is misaligned and full of garbage, and must not be overrun.
  template <class On>
  void run(const On& on, second_call second, cudaStream_t stream = nullptr) const {
    const tensor<std::uint8_t> workspace(on, {bytes + 1});
    REQUIRE_MESSAGE(second(workspace.view().data() + 1, bytes, executor, stream) == WEFT_SUCCESS,
                    std::string(weft_last_error()));
    CHECK(workspace.elements()[0] == 77);
  }
};

inline void require_success(weft_status status) {
  REQUIRE_MESSAGE(status == WEFT_SUCCESS, std::string(weft_last_error()));
}

inline void check_status(weft_status got, weft_status expected, const std::string& words) {
  const std::string text = weft_last_error();
  CHECK_MESSAGE(got == expected, text);
  CHECK_MESSAGE(text.find(words) != std::string::npos, text, " lacks: ", words);
}

template <class On, class First, class... Arguments>
void run_both(const On& on, First first, second_call second, const Arguments&... arguments) {
  planned call;
  require_success(first(arguments..., &call.bytes, &call.executor));
  call.run(on, second);
}

/// The first call fails so, and gives no executor.
template <class First, class... Arguments>
void check_refused(weft_status expected, const std::string& words, First first, const Arguments&... arguments) {
  std::size_t bytes = 1;
  auto* executor = reinterpret_cast<weft_executor*>(&bytes);
  check_status(first(arguments..., &bytes, &executor), expected, words);
  CHECK(executor == nullptr);
  CHECK(bytes == 0);
}

inline constexpr bool all_gradients[] = {true, true, true};

}  // namespace testing

#define BOTH_CALLS(op) weft_##op##_get_workspace_size, weft_##op
