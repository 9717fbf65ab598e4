// Any descriptions give the C API's first call a plan or a clear status, and a plan for the GPU gives valid launches.
#include <weft/weft.h>

#include <array>
#include <string_view>
#include <type_traits>
#include <vector>

#include "../c_api/fake_runtime.hpp"
#include "descriptions.hpp"

using namespace fuzzing;

namespace {

class c_call {
 public:
  explicit c_call(source& from) : from_(from) {}

  void make() {
    const int family = from_.below(4);
    shape_ = from_.shape(family == 0 ? 0 : (family == 1 ? 1 : 2));
    type_ = from_.below(family == 0 ? 15 : 4);
    if (family == 0) return any_op();
    if (family == 1) return over_last_axes();
    family == 2 ? batch_norm() : over_channels();
  }

 private:
  const weft_tensor* tensor(const numbers& shape, weft_dtype type) {
    const description& one = from_.tensor(shape);
    if (from_.seldom()) return nullptr;
    return &tensors_.emplace_back(weft_tensor{pointer_to(one.address), static_cast<weft_dtype>(from_.mostly(type)),
                                              one.rank, one.has_shape ? one.shape.data() : nullptr,
                                              one.has_strides ? one.strides.data() : nullptr, one.offset,
                                              static_cast<std::int32_t>(from_.mostly(device_))});
  }
  const weft_tensor* whole() { return tensor(shape_, type_); }
  const weft_tensor* maybe_whole() { return from_.below(2) == 0 ? nullptr : whole(); }
  const weft_tensor* small(const numbers& shape) {
    return tensor(shape, type_ == WEFT_FLOAT64 || from_.below(2) == 1 ? type_ : WEFT_FLOAT32);
  }
  weft_activation activation() {
    return static_cast<weft_activation>(from_.mostly(from_.below(2) == 0 ? 1 : from_.below(7)));
  }
  const weft_tensor* signs_of(const weft_tensor* output) {
    std::size_t bytes = 0;
    if (from_.below(2) == 0 || weft_batch_norm_mask_bytes(output, &bytes) != WEFT_SUCCESS) return nullptr;
    return tensor({static_cast<std::int64_t>(bytes)}, WEFT_UINT8);
  }

  /// A refusal leaves the executor as it was, so it must run either way.
  template <class... Arguments>
  void move_tensors(weft_executor* executor, Arguments... arguments) {
    std::vector<void*> data;
    const auto add = [&]<class T>([[maybe_unused]] T argument) {
      if constexpr (std::is_same_v<T, const weft_tensor*>) {
        const auto address = argument == nullptr ? 0 : reinterpret_cast<std::uint64_t>(argument->data);
        data.push_back(
            pointer_to(address + static_cast<std::uint64_t>(from_.mostly(8 * std::int64_t{from_.below(4)}))));
      }
    };
    (add(arguments), ...);
    const weft_status status = weft_executor_set_data(executor, data.data(), data.size() - (from_.seldom() ? 1 : 0));
    require(testing::fake.launch_count == 0, "new data has launched");
    require(
        status == WEFT_SUCCESS || (status <= WEFT_OVERLAP && std::string_view(weft_last_error()).starts_with("weft::")),
        weft_last_error());
  }

  template <class First, class Second, class... Arguments>
  void check(First first, Second second, Arguments... arguments) {
    std::size_t bytes = 1;
    weft_executor* executor = nullptr;
    const weft_status status = first(arguments..., &bytes, &executor);
    require(testing::fake.launch_count == 0, "the first call has launched");
    require((status == WEFT_SUCCESS) == (executor != nullptr), "the status and the executor disagree");
    if (status != WEFT_SUCCESS) {
      require(status <= WEFT_OVERLAP && bytes == 0 && std::string_view(weft_last_error()).starts_with("weft::"),
              weft_last_error());
      return;
    }
    require(bytes < std::size_t{1} << 60, "the workspace size has overflowed");
    if (from_.below(4) == 3) move_tensors(executor, arguments...);
    if (std::ranges::all_of(tensors_, [](const weft_tensor& one) { return one.device != WEFT_HOST; })) {
      const weft_status launched = second(pointer_to(std::uint64_t{1} << 63), bytes, executor, nullptr);
      require(launched == WEFT_SUCCESS || launched == WEFT_OVERLAP || bytes > std::size_t{1} << 57, weft_last_error());
    }
    weft_executor_destroy(executor);
  }

#define CHECK_OP(op, ...) check(weft_##op##_get_workspace_size, weft_##op, __VA_ARGS__)

  void any_op() {
    numbers part;
    numbers axes;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      const bool chosen = from_.below(2) == 1;
      part.push_back(chosen ? 1 : shape_[axis]);
      if (chosen) axes.push_back(from_.mostly(static_cast<std::int64_t>(axis)));
    }
    switch (from_.below(8)) {
      case 0:
        return CHECK_OP(add, whole(), tensor(part, type_), whole());
      case 1:
        return CHECK_OP(subtract, tensor(part, type_), whole(), whole());
      case 2:
        return CHECK_OP(multiply, whole(), whole(), whole());
      case 3:
        return CHECK_OP(divide, whole(), tensor({}, type_), whole());
      case 4:
        return CHECK_OP(relu, whole(), whole());
      case 5:
        return CHECK_OP(copy, tensor(part, from_.below(2) == 0 ? type_ : from_.below(15)), whole());
      case 6:
        return CHECK_OP(sum, whole(), axes.data(), axes.size(), tensor(part, type_ < WEFT_INT8 ? type_ : WEFT_INT64));
      default:
        return CHECK_OP(mean, whole(), axes.data(), axes.size(), tensor(part, type_));
    }
  }

  void batch_norm() {
    const auto each = [&] { return small({shape_[1]}); };
    const bool training = from_.below(2) == 0;
    switch (from_.below(7)) {
      case 4: {
        const weft_tensor* const output = whole();
        return CHECK_OP(activated_batch_norm_train, whole(), maybe_whole(), each(), each(), each(), each(),
                        from_.real(), from_.real(), activation(), from_.real(), output, signs_of(output), each(),
                        each());
      }
      case 5:
        return CHECK_OP(activated_batch_norm_eval, whole(), maybe_whole(), each(), each(), each(), each(), from_.real(),
                        activation(), from_.real(), whole());
      case 6:
        return CHECK_OP(activated_batch_norm_backward, whole(), whole(), maybe_whole(), signs_of(whole()), each(),
                        each(), each(), each(), each(), each(), training, from_.real(), activation(), from_.real(),
                        mask_.data(), whole(), each(), each(), maybe_whole());
      case 0:
        return CHECK_OP(batch_norm_train, whole(), maybe_whole(), each(), each(), each(), each(), from_.real(),
                        from_.real(), activation(), whole(), each(), each());
      case 1:
        return CHECK_OP(batch_norm_eval, whole(), maybe_whole(), each(), each(), each(), each(), from_.real(),
                        activation(), whole());
      case 2:
        return CHECK_OP(batch_norm_backward, whole(), whole(), each(), each(), each(), each(), each(), training,
                        from_.real(), mask_.data(), whole(), each(), each());
      default:
        return CHECK_OP(fused_batch_norm_backward, whole(), whole(), maybe_whole(), each(), each(), each(), each(),
                        each(), each(), training, from_.real(), activation(), mask_.data(), whole(), each(), each(),
                        maybe_whole());
    }
  }

  void over_last_axes() {
    const int count = 1 + from_.below(static_cast<int>(shape_.size()));
    const auto weights = [&] { return small({shape_.end() - count, shape_.end()}); };
    const auto saved = [&] { return small({shape_.begin(), shape_.end() - count}); };
    switch (from_.below(8)) {
      case 4:
        return CHECK_OP(add_layer_norm, whole(), whole(), weights(), weights(), from_.mostly(count), from_.real(),
                        from_.real(), whole(), whole(), saved(), saved());
      case 5:
        return CHECK_OP(add_layer_norm_backward, whole(), whole(), whole(), weights(), saved(), saved(),
                        from_.mostly(count), from_.real(), mask_.data(), whole(), weights(), weights());
      case 6:
        return CHECK_OP(add_rms_norm, whole(), whole(), weights(), from_.mostly(count), from_.real(), from_.real(),
                        whole(), whole(), saved());
      case 7:
        return CHECK_OP(add_rms_norm_backward, whole(), whole(), whole(), weights(), saved(), from_.mostly(count),
                        from_.real(), mask_.data(), whole(), weights());
      case 0:
        return CHECK_OP(layer_norm, whole(), weights(), weights(), from_.mostly(count), from_.real(), whole(), saved(),
                        saved());
      case 1:
        return CHECK_OP(layer_norm_backward, whole(), whole(), weights(), saved(), saved(), from_.mostly(count),
                        mask_.data(), whole(), weights(), weights());
      case 2:
        return CHECK_OP(rms_norm, whole(), weights(), from_.mostly(count), from_.real(), whole(), saved());
      default:
        return CHECK_OP(rms_norm_backward, whole(), whole(), weights(), saved(), from_.mostly(count), mask_.data(),
                        whole(), weights());
    }
  }

  void over_channels() {
    const int op = from_.below(4);
    const std::int64_t groups = op < 2 ? from_.mostly(std::int64_t{1} << from_.below(6)) : shape_[1];
    const auto each = [&] { return small({shape_[1]}); };
    const auto saved = [&] { return small({shape_[0], groups}); };
    switch (op + 4 * from_.below(2)) {
      case 4:
        return CHECK_OP(activated_group_norm, whole(), each(), each(), groups, from_.real(), activation(), from_.real(),
                        whole(), saved(), saved());
      case 5:
        return CHECK_OP(activated_group_norm_backward, whole(), whole(), each(), each(), saved(), saved(), groups,
                        activation(), from_.real(), mask_.data(), whole(), each(), each());
      case 6:
        return CHECK_OP(activated_instance_norm, whole(), each(), each(), from_.real(), activation(), from_.real(),
                        whole(), saved(), saved());
      case 7:
        return CHECK_OP(activated_instance_norm_backward, whole(), whole(), each(), each(), saved(), saved(),
                        activation(), from_.real(), mask_.data(), whole(), each(), each());
      case 0:
        return CHECK_OP(group_norm, whole(), each(), each(), groups, from_.real(), activation(), whole(), saved(),
                        saved());
      case 1:
        return CHECK_OP(group_norm_backward, whole(), whole(), each(), each(), saved(), saved(), groups, activation(),
                        mask_.data(), whole(), each(), each());
      case 2:
        return CHECK_OP(instance_norm, whole(), each(), each(), from_.real(), whole(), saved(), saved());
      default:
        return CHECK_OP(instance_norm_backward, whole(), whole(), each(), saved(), saved(), mask_.data(), whole(),
                        each(), each());
    }
  }

  source& from_;
  std::int32_t device_ = from_.below(8) == 7 ? WEFT_HOST : 0;
  std::array<bool, 3> mask_{from_.below(4) < 3, from_.below(4) < 3, from_.below(4) < 3};
  numbers shape_;
  weft_dtype type_ = WEFT_FLOAT32;
  std::deque<weft_tensor> tensors_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const stopwatch timed;
  source from(data, size);
  testing::fake = {.holds_clusters = from.below(4) < 3};
  c_call(from).make();
  return 0;
}
