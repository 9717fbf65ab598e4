// Contexts that others made. CTest gives each file a fresh process, so weft's first call is the one here.
#include <cuda.h>
#include <dlfcn.h>

#include "support/sums.hpp"
#include "support/tensor.hpp"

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

void check_sums() {
  CHECK(sum_to_999() == 499'500);
  CHECK(sum_to_999(1024) == doctest::Approx(499'500));
}

void check_in_new_context() {
  CUcontext before = current_context();
  CUcontext theirs = nullptr;
  REQUIRE_CUDA(driver("cuCtxCreate_v2", &theirs, 0U, CUdevice{0}));
  check_sums();
  CHECK(current_context() == theirs);
  REQUIRE_CUDA(driver("cuCtxDestroy_v2", theirs));
  CHECK(current_context() == before);
}

}  // namespace

GPU_TEST("weft works in a context made before or after its first call, and leaves it current") {
  check_in_new_context();
  check_sums();
  check_in_new_context();
  check_sums();
}

TEST_CASE("the host executor does not initialize CUDA" * doctest::test_suite("driver")) {
  const tensor<float> x(weft::host{}, {1000}, iota(1000));
  const tensor<float> total(weft::host{}, weft::dims{});
  sum_all(weft::host{}, total.view(), x.view());
  check_equal(total.read(), {499'500});
  CUcontext context = nullptr;
  CHECK(driver("cuCtxGetCurrent", &context) == CUDA_ERROR_NOT_INITIALIZED);
}
