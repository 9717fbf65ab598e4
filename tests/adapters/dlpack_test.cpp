// DLPack tensors as views, and views as DLPack tensors.
#include <cuda.h>
#include <dlfcn.h>

#include <weft/dlpack.hpp>

#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;
using weft::error_code;

namespace {

constexpr weft::host on_host;

DLDevice device_of(const weft::host& /*on*/) { return {kDLCPU, 0}; }
DLDevice device_of(const weft::gpu& /*on*/) {
  int ordinal = 0;
  REQUIRE_CUDA(cudaGetDevice(&ordinal));
  return {kDLCUDA, ordinal};
}

/// Floats, as a producer would describe them.
DLTensor floats(const DLDevice& device, void* data, int rank, std::int64_t* shape, std::int64_t* strides = nullptr) {
  return {data, device, rank, {kDLFloat, 32, 1}, shape, strides, 0};
}

/// Two floats on the CPU, for a test to spoil.
struct valid_tensor {
  float elements[2] = {1, 2};
  std::int64_t shape[9] = {2, 1, 1, 1, 1, 1, 1, 1, 1};
  DLTensor fields = floats({kDLCPU, 0}, elements, 1, shape);
};

/// The elements of a rank-1 view, as an op on the executor sees them.
template <class On>
values read(const On& on, const weft::view<const float>& row) {
  const tensor<float> result(on, row.shape());
  for (std::int64_t i = 0; i < row.size(); ++i) sum_all(on, result.view().select(0, i), row.slice(0, i, i + 1));
  return result.read();
}

template <class T = void, class On, class Tensor>
void check_refused(const On& on, const Tensor& given, error_code code, const char* words) {
  check_error(code, words, [&] { (void)weft::from_dlpack<T>(on, given); });
}

template <class T>
void check_type(int code, int bits) {
  T element{};
  const auto exported = weft::to_dlpack(on_host, weft::view<T>{&element, {1}});
  const DLDataType type = exported->dl_tensor.dtype;
  CHECK(weft::dims{type.code, type.bits, type.lanes} == weft::dims{code, bits, 1});
  CHECK(weft::from_dlpack<T>(on_host, *exported).data() == &element);
}

}  // namespace

TEST_ON_BOTH("a negative stride comes through DLPack") {
  const tensor<float> memory(on, {12}, iota(12));
  std::int64_t shape[] = {3, 4};
  std::int64_t strides[] = {4, -1};
  const auto x = weft::from_dlpack<float>(on, floats(device_of(on), memory.view().data() + 3, 2, shape, strides));
  check_equal(read(on, x.select(0, 0)), {3, 2, 1, 0});
  check_equal(read(on, x.select(0, 2)), {11, 10, 9, 8});
}

TEST_ON_BOTH("a DLPack byte offset moves the first element") {
  const tensor<float> memory(on, {4}, iota(4));
  std::int64_t shape[] = {2};
  DLTensor given = floats(device_of(on), memory.view().data(), 1, shape);
  given.byte_offset = 8;
  check_equal(read(on, weft::from_dlpack<const float>(on, given)), {2, 3});
}

TEST_ON_BOTH("null DLPack strides mean row-major, and a managed tensor is only borrowed") {
  const tensor<float> memory(on, {6}, iota(6));
  std::int64_t shape[] = {2, 3};
  int deleted = 0;
  const DLManagedTensor given{floats(device_of(on), memory.view().data(), 2, shape), &deleted,
                              [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  const weft::any_view x = weft::from_dlpack(on, given);
  CHECK(x.strides() == weft::dims{3, 1});
  check_equal(read(on, x.as<float>().select(1, 1)), {1, 4});
  CHECK(deleted == 0);
}

TEST_ON_BOTH("an exported view has its layout and its executor's device") {
  const tensor<float> memory(on, {3, 4}, iota(12));
  const auto exported = weft::to_dlpack(on, memory.view().flip(1));
  const DLTensor& fields = exported->dl_tensor;
  CHECK(exported->version.major == 1);
  CHECK(exported->flags == 0);
  CHECK(fields.device.device_type == device_of(on).device_type);
  CHECK(fields.device.device_id == device_of(on).device_id);
  REQUIRE(fields.ndim == 2);
  CHECK(weft::dims{fields.shape[0], fields.shape[1], fields.strides[0], fields.strides[1]} == weft::dims{3, 4, 4, -1});
  CHECK(fields.data == memory.view().data() + 3);
  CHECK(fields.byte_offset == 0);
  check_equal(read(on, weft::from_dlpack<float>(on, *exported).select(0, 0)), {3, 2, 1, 0});
}

HOST_TEST("DLPack tensors may have rank 0, rank 8 or no elements") {
  valid_tensor given;
  CHECK(weft::from_dlpack<float>(on_host, floats({kDLCPU, 0}, given.elements + 1, 0, nullptr))() == 2);
  given.fields.ndim = 8;
  CHECK(weft::from_dlpack<float>(on_host, given.fields)(1, 0, 0, 0, 0, 0, 0, 0) == 2);

  const auto empty = weft::to_dlpack(on_host, weft::view<float>{given.elements, {0, 3}});
  CHECK(empty->dl_tensor.data == nullptr);
  CHECK(weft::from_dlpack(on_host, *empty).shape() == weft::dims{0, 3});
}

HOST_TEST("each dtype has its DLPack code") {
  check_type<double>(kDLFloat, 64);
  check_type<float>(kDLFloat, 32);
  check_type<__half>(kDLFloat, 16);
  check_type<__nv_bfloat16>(kDLBfloat, 16);
#if DLPACK_MINOR_VERSION >= 1
  check_type<__nv_fp8_e4m3>(kDLFloat8_e4m3fn, 8);
  check_type<__nv_fp8_e5m2>(kDLFloat8_e5m2, 8);
#endif
  check_type<std::int8_t>(kDLInt, 8);
  check_type<std::int16_t>(kDLInt, 16);
  check_type<std::int32_t>(kDLInt, 32);
  check_type<std::int64_t>(kDLInt, 64);
  check_type<std::uint8_t>(kDLUInt, 8);
  check_type<std::uint16_t>(kDLUInt, 16);
  check_type<std::uint32_t>(kDLUInt, 32);
  check_type<std::uint64_t>(kDLUInt, 64);
  check_type<bool>(kDLBool, 8);
}

HOST_TEST("a const view is exported read-only, and comes back only as const") {
  const float element = 5;
  const weft::view<const float> x{&element, {}};
  const auto exported = weft::to_dlpack(on_host, x);
  CHECK(exported->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK(weft::to_dlpack(on_host, weft::any_const_view{x})->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK(weft::from_dlpack<const float>(on_host, *exported)() == 5);
  const weft::any_const_view erased = weft::from_dlpack<const void>(on_host, *exported);
  CHECK(erased.data() == &element);
  check_refused<float>(on_host, *exported, error_code::invalid_argument, "weft::from_dlpack: the tensor is read-only");
  check_refused(on_host, *exported, error_code::invalid_argument, "read-only");
}

HOST_TEST("an exported tensor holds its owner until its deleter runs") {
  const auto owner = std::make_shared<float>(5.0F);
  const weft::view<float> x{owner.get(), {}};
  DLManagedTensor* const released = weft::to_dlpack<DLManagedTensor>(on_host, weft::any_view{x}, owner).release();
  {
    const auto kept = weft::to_dlpack(on_host, x, owner);
    CHECK(owner.use_count() == 3);
  }
  CHECK(owner.use_count() == 2);
  CHECK(weft::from_dlpack<float>(on_host, *released)() == 5);
  released->deleter(released);
  CHECK(owner.use_count() == 1);
}

HOST_TEST("a later minor version of DLPack is taken, and another major one is an error") {
  valid_tensor valid;
  DLManagedTensorVersioned given{{1, 99}, nullptr, nullptr, DLPACK_FLAG_BITMASK_IS_COPIED, valid.fields};
  CHECK(weft::from_dlpack<float>(on_host, given)(1) == 2);
  given.version = {2, 0};
  given.flags = DLPACK_FLAG_BITMASK_READ_ONLY;  // Nothing after the version has a known meaning.
  check_refused(on_host, given, error_code::invalid_argument, "DLPack version 2.0, not 1.x");
}

HOST_TEST("a DLPack dtype that is wrong or unknown is an error") {
  valid_tensor given;
  check_refused<double>(on_host, given.fields, error_code::bad_dtype, "from_dlpack: the dtype is float32, not float64");
  given.fields.dtype = {kDLFloat, 32, 4};
  check_refused(on_host, given.fields, error_code::bad_dtype, "4 lanes, not 1");
  given.fields.dtype = {kDLComplex, 64, 1};
  check_refused(on_host, given.fields, error_code::bad_dtype, "type code 5 with 64 bits");
  given.fields.dtype = {kDLInt, 4, 1};
  check_refused(on_host, given.fields, error_code::bad_dtype, "type code 0 with 4 bits");
}

HOST_TEST("a malformed DLPack tensor is an error") {
  const auto refused = [](error_code code, const char* words, void (*spoil)(DLTensor&)) {
    valid_tensor given;
    spoil(given.fields);
    check_refused(on_host, given.fields, code, words);
  };
  refused(error_code::bad_shape, "rank 9 is not between 0 and 8", [](DLTensor& t) { t.ndim = 9; });
  refused(error_code::bad_shape, "rank -1 is not", [](DLTensor& t) { t.ndim = -1; });
  refused(error_code::bad_shape, "shape (-2) has a negative extent", [](DLTensor& t) { t.shape[0] = -2; });
  refused(error_code::missing_argument, "a null shape", [](DLTensor& t) { t.shape = nullptr; });
  refused(error_code::missing_argument, "a null pointer", [](DLTensor& t) { t.data = nullptr, t.byte_offset = 8; });
  refused(error_code::invalid_argument, "not aligned to the 4 bytes", [](DLTensor& t) { t.byte_offset = 2; });
  refused(error_code::invalid_argument, "overflows the address space", [](DLTensor& t) { t.byte_offset = ~3ULL; });
}

HOST_TEST("an absent or null view cannot be exported") {
  check_error(error_code::missing_argument, "weft::to_dlpack: the view is absent",
              [] { (void)weft::to_dlpack(on_host, weft::any_view{}); });
  check_error(error_code::missing_argument, "a null pointer",
              [] { (void)weft::to_dlpack(on_host, weft::view<float>{nullptr, {2}}); });
}

HOST_TEST("a DLPack device must be the executor's") {
  valid_tensor given;
  check_refused(weft::gpu{}, given.fields, error_code::unreachable_memory, "on the CPU, but the executor is gpu");
  given.fields.device = {kDLCUDA, 1};
  check_refused(on_host, given.fields, error_code::unreachable_memory, "on CUDA device 1, but the executor is host");
  given.fields.device = {kDLROCM, 0};
  check_refused(on_host, given.fields, error_code::unreachable_memory, "DLPack type 10");
  check_refused(weft::gpu{}, given.fields, error_code::unreachable_memory, "DLPack type 10");
}

GPU_TEST("pinned and managed DLPack tensors serve both executors") {
  for (const DLDeviceType type : {kDLCUDAHost, kDLCUDAManaged}) {
    void* data = nullptr;
    REQUIRE_CUDA(type == kDLCUDAHost ? cudaMallocHost(&data, 8) : cudaMallocManaged(&data, 8));
    const std::shared_ptr<void> memory(data, type == kDLCUDAHost ? cudaFreeHost : cudaFree);
    std::int64_t shape[] = {2};
    const DLTensor given = floats({type, 0}, data, 1, shape);
    const auto x = weft::from_dlpack<float>(on_host, given);
    x(0) = 7;
    x(1) = 9;
    check_equal(read(weft::gpu{}, weft::from_dlpack<float>(weft::gpu{}, given)), {7, 9});
  }
}

GPU_TEST("another GPU's DLPack tensor is an error, and so is GPU memory labelled as the CPU's") {
  const weft::gpu on;
  const tensor<float> memory(on, {2});
  std::int64_t shape[] = {2};
  DLTensor given = floats(device_of(on), memory.view().data(), 1, shape);
  ++given.device.device_id;
  check_refused(on, given, error_code::unreachable_memory, "but the current device is");
  given.device = {kDLCPU, 0};
  check_refused(on_host, given, error_code::unreachable_memory, "GPU memory");
  check_error(error_code::unreachable_memory, "GPU memory", [&] { (void)weft::to_dlpack(on_host, memory.view()); });
}

TEST_CASE("DLPack on the host executor does not initialize CUDA, even to refuse" * doctest::test_suite("driver")) {
  valid_tensor given;
  CHECK(weft::to_dlpack(on_host, weft::from_dlpack(on_host, given.fields))->dl_tensor.data == given.elements);
  given.fields.device = {kDLCUDA, 0};
  check_refused(on_host, given.fields, error_code::unreachable_memory, "CUDA device 0");

  void* const get_context = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxGetCurrent");
  REQUIRE(get_context != nullptr);
  CUcontext context = nullptr;
  CHECK(reinterpret_cast<CUresult (*)(CUcontext*)>(get_context)(&context) == CUDA_ERROR_NOT_INITIALIZED);
}
