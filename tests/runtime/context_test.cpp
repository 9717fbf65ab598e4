// Contexts that others made. CTest gives each file a fresh process, so weft's first call is the one here.
#include <cuda.h>
#include <dlfcn.h>

#include <weft/batch_norm.hpp>

#include "../support/sums.hpp"
#include "../support/tensor.hpp"

using namespace testing;

namespace {

/// Looked up by name, so that the tests also start where there is no driver.
template <class... Arguments>
CUresult driver(const char* name, Arguments... arguments) {
  void* const function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
  REQUIRE(function != nullptr);
  return reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...);
}

CUcontext current_context() {
  CUcontext context = nullptr;
  REQUIRE_CUDA(driver("cuCtxGetCurrent", &context));
  return context;
}

/// These take large shared memory, whose set-up each context needs, and clusters and other teams.
void check_norms(const weft::gpu& on = {}) {
  for (const placement& place :
       {row_major({16, 20, 32, 32}), row_major({4, 1, 256, 256}), row_major({8, 8, 256, 256}),
        row_major({16, 2, 256, 256}), channels_last({16, 4, 64, 64}), channels_last({32, 64, 32, 32})}) {
    values signs(size_of(place.shape));
    for (std::size_t i = 0; i < signs.size(); ++i) signs[i] = i % 2 == 0 ? -1 : 1;
    const tensor<float> x(on, place, signs);
    const tensor<float> y(on, place);
    weft::batch_norm_train(on, {.input = x.view(), .output = y.view(), .eps = 0});
    REQUIRE_CUDA(cudaStreamSynchronize(on.stream()));
    check_near(y.read(), signs, 1e-6);
  }
}

void check_ops() {
  check_norms();
  CHECK(sum_to_999() == 499'500);
  CHECK(sum_to_999(1024) == doctest::Approx(499'500));
}

void check_in_new_context() {
  CUcontext before = current_context();
  CUcontext theirs = nullptr;
  REQUIRE_CUDA(driver("cuCtxCreate_v2", &theirs, 0U, CUdevice{0}));
  check_ops();
  CHECK(current_context() == theirs);
  REQUIRE_CUDA(driver("cuCtxDestroy_v2", theirs));
  CHECK(current_context() == before);
}

}  // namespace

GPU_TEST("weft works in a context made before or after its first call, and leaves it current") {
  check_in_new_context();
  check_ops();
  check_in_new_context();
  check_ops();
}

#if CUDA_VERSION >= 12050
GPU_TEST("a norm that has run on the whole GPU also runs on a stream that has only a few SMs") {
  check_norms();
  CUdevResource whole{};
  CUdevResource part{};
  unsigned parts = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUstream stream = nullptr;
  REQUIRE_CUDA(driver("cuDeviceGetDevResource", CUdevice{0}, &whole, CU_DEV_RESOURCE_TYPE_SM));
  REQUIRE_CUDA(
      driver("cuDevSmResourceSplitByCount", &part, &parts, &whole, static_cast<CUdevResource*>(nullptr), 0U, 8U));
  REQUIRE_CUDA(driver("cuDevResourceGenerateDesc", &description, &part, 1U));
  REQUIRE_CUDA(driver("cuGreenCtxCreate", &green, description, CUdevice{0}, CU_GREEN_CTX_DEFAULT_STREAM));
  REQUIRE_CUDA(driver("cuGreenCtxStreamCreate", &stream, green, CU_STREAM_NON_BLOCKING, 0));
  check_norms(weft::gpu{stream});
  check_norms();
  REQUIRE_CUDA(cudaStreamDestroy(stream));
  REQUIRE_CUDA(driver("cuGreenCtxDestroy", green));
}
#endif

TEST_CASE("the host executor does not initialize CUDA" * doctest::test_suite("driver")) {
  const tensor<float> x(weft::host{}, {1000}, iota(1000));
  const tensor<float> total(weft::host{}, weft::dims{});
  sum_all(weft::host{}, total.view(), x.view());
  check_equal(total.read(), {499'500});
  CUcontext context = nullptr;
  CHECK(driver("cuCtxGetCurrent", &context) == CUDA_ERROR_NOT_INITIALIZED);
}
