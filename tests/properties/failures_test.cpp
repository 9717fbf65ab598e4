// When CUDA fails, an op says why and has written nothing, and the same call then succeeds.
#include "../../detail/ops/ops.hpp"
#include "faults.hpp"
#include "trial.hpp"

using namespace testing;
using weft::error_code;

namespace {

/// Runs a case with the fault until it gets through, and returns how often it failed. Attempt n allows `allowed(n)`
/// calls, and has no fault if that is negative.
int failures_before_success(std::uint64_t seed, fault kind, int (*allowed)(int), error_code code, const char* words) {
  trial one(seed, true);
  INFO(one.description);
  for (int attempt = 0;; ++attempt) {
    try {
      const injected active(allowed(attempt) < 0 ? fault::none : kind, allowed(attempt));
      one.run();
    } catch (const weft::error& failure) {
      check_error(code, words, [&] { throw failure; });
      REQUIRE(attempt < 50);
      REQUIRE_CUDA(cudaGetLastError());
      if (!one.is_one_call) return 0;  // Its earlier stages have run.
      one.check_untouched();
      continue;
    }
    one.check_results();
    return attempt;
  }
}

int count_failures(fault kind, int (*allowed)(int), error_code code, const char* words) {
  int failures = 0;
  for (std::uint64_t seed = 0; seed < 600; ++seed)
    failures += failures_before_success(seed, kind, allowed, code, words);
  return failures;
}

int only_once(int attempt) { return -attempt; }

}  // namespace

// It comes first, since weft asks about each kernel once. So each attempt gets one kernel further.
GPU_TEST("any kernel may fail to load") {
  CHECK(
      count_failures(fault::loading, [](int) { return 1; }, error_code::cuda_failure, "loading a kernel failed") > 100);
}

GPU_TEST("any allocation of scratch memory may fail") {
  CHECK(count_failures(
            fault::allocation, [](int attempt) { return attempt; }, error_code::cuda_failure,
            "allocating scratch memory failed with cudaError") > 50);
}

GPU_TEST("a launch may fail") {
  CHECK(count_failures(fault::launch, only_once, error_code::cuda_failure, "launching a kernel failed with cudaError") >
        400);
}

GPU_TEST("memory of a GPU that the current one has no link to is refused") {
  CHECK(count_failures(fault::other_device, only_once, error_code::unreachable_memory,
                       "starts in another GPU's memory") > 400);
}

GPU_TEST("memory of a linked GPU is refused while peer access is off") {
  const tensor<float> x(weft::gpu{}, {2}, {-1, 2});
  const auto relu = [&] {
    weft::detail::perform(weft::gpu{}, weft::detail::relu_args{x.view(), x.view()}, purpose::run);
  };
  check_error(error_code::unreachable_memory, "another GPU's memory", [&] {
    const injected active(fault::other_linked_device);
    relu();
  });
  check_equal(x.read(), {-1, 2});
  relu();
  check_equal(x.read(), {0, 2});
}
