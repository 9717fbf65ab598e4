// What programs that were built against a release rely on: each function and its type, the layout of weft_tensor, and
// the constants. A change to one fails to compile or to link. Lines are only ever added here.
#include <weft/weft.h>

_Static_assert(WEFT_VERSION == PROJECT_VERSION, "weft/version.h and CMakeLists.txt disagree");

#define MEMBER(name, type, offset)                                                                                \
  _Static_assert(offsetof(weft_tensor, name) == (offset) && _Generic((weft_tensor){0}.name, type: 1, default: 0), \
                 "weft_tensor." #name " has changed")

MEMBER(data, void*, 0);
MEMBER(dtype, int32_t, 8);
MEMBER(rank, int32_t, 12);
MEMBER(shape, const int64_t*, 16);
MEMBER(strides, const int64_t*, 24);
MEMBER(offset, int64_t, 32);
MEMBER(device, int32_t, 40);
_Static_assert(sizeof(weft_tensor) == 48, "weft_tensor has grown");
_Static_assert(sizeof(weft_status) == 4 && sizeof(weft_activation) == 4, "an enumeration's type has changed");

_Static_assert(WEFT_SUCCESS == 0 && WEFT_INVALID_ARGUMENT == 1 && WEFT_NULL_ARGUMENT == 2 && WEFT_BAD_SHAPE == 3 &&
                   WEFT_BAD_DTYPE == 4 && WEFT_OVERLAP == 5 && WEFT_UNREACHABLE_MEMORY == 6 &&
                   WEFT_WORKSPACE_TOO_SMALL == 7 && WEFT_CUDA_FAILURE == 8 && WEFT_OUT_OF_HOST_MEMORY == 9 &&
                   WEFT_INTERNAL_ERROR == 10,
               "a constant has changed");
_Static_assert(WEFT_FLOAT64 == 0 && WEFT_FLOAT32 == 1 && WEFT_FLOAT16 == 2 && WEFT_BFLOAT16 == 3 &&
                   WEFT_FLOAT8_E4M3 == 4 && WEFT_FLOAT8_E5M2 == 5 && WEFT_INT8 == 6 && WEFT_INT16 == 7 &&
                   WEFT_INT32 == 8 && WEFT_INT64 == 9 && WEFT_UINT8 == 10 && WEFT_UINT16 == 11 && WEFT_UINT32 == 12 &&
                   WEFT_UINT64 == 13 && WEFT_BOOLEAN == 14,
               "a constant has changed");
_Static_assert(WEFT_ACTIVATION_NONE == 0 && WEFT_ACTIVATION_RELU == 1 && WEFT_ACTIVATION_SILU == 2 && WEFT_HOST == -1,
               "a constant has changed");

typedef const weft_tensor* tensor;
typedef void (*any_function)(void);

// The selection has no default, so another type is an error.
#define FUNCTION(name, result, ...) _Generic(&(name), result (*)(__VA_ARGS__): (any_function)(name))
#define OP(name, ...)                                                                             \
  FUNCTION(weft_##name##_get_workspace_size, weft_status, __VA_ARGS__, size_t*, weft_executor**), \
      FUNCTION(weft_##name, weft_status, void*, size_t, const weft_executor*, void*)

static const volatile any_function released[] = {
    FUNCTION(weft_last_error, const char*, void),
    FUNCTION(weft_executor_set_data, weft_status, weft_executor*, void* const*, size_t),
    FUNCTION(weft_executor_destroy, void, weft_executor*),
    OP(batch_norm_train, tensor, tensor, tensor, tensor, tensor, tensor, double, double, weft_activation, tensor,
       tensor, tensor),
    OP(batch_norm_eval, tensor, tensor, tensor, tensor, tensor, tensor, double, weft_activation, tensor),
    OP(batch_norm_backward, tensor, tensor, tensor, tensor, tensor, tensor, tensor, bool, double, const bool*, tensor,
       tensor, tensor),
    OP(fused_batch_norm_backward, tensor, tensor, tensor, tensor, tensor, tensor, tensor, tensor, tensor, bool, double,
       weft_activation, const bool*, tensor, tensor, tensor, tensor),
    OP(layer_norm, tensor, tensor, tensor, int64_t, double, tensor, tensor, tensor),
    OP(layer_norm_backward, tensor, tensor, tensor, tensor, tensor, int64_t, const bool*, tensor, tensor, tensor),
    OP(rms_norm, tensor, tensor, int64_t, double, tensor, tensor),
    OP(rms_norm_backward, tensor, tensor, tensor, tensor, int64_t, const bool*, tensor, tensor),
    OP(group_norm, tensor, tensor, tensor, int64_t, double, weft_activation, tensor, tensor, tensor),
    OP(group_norm_backward, tensor, tensor, tensor, tensor, tensor, tensor, int64_t, weft_activation, const bool*,
       tensor, tensor, tensor),
    OP(instance_norm, tensor, tensor, tensor, double, tensor, tensor, tensor),
    OP(instance_norm_backward, tensor, tensor, tensor, tensor, tensor, const bool*, tensor, tensor, tensor),
    OP(add, tensor, tensor, tensor),
    OP(subtract, tensor, tensor, tensor),
    OP(multiply, tensor, tensor, tensor),
    OP(divide, tensor, tensor, tensor),
    OP(relu, tensor, tensor),
    OP(copy, tensor, tensor),
    OP(sum, tensor, const int64_t*, size_t, tensor),
    OP(mean, tensor, const int64_t*, size_t, tensor),
};

int main(void) {
  for (size_t i = 0; i < sizeof released / sizeof released[0]; ++i) {
    if (released[i] == NULL) return 1;
  }
  return 0;
}
