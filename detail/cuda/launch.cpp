#include "launch.hpp"

#include <algorithm>
#include <array>

#include "../support/tuning.hpp"
#include "driver.hpp"
#include "recorder.hpp"
#include "runtime.hpp"
#include "status.hpp"

namespace weft::detail {
namespace {

/// All that a launch's opt-ins and its room on the GPU depend on.
struct launch_kind {
  context_key contexts;
  const void* kernel = nullptr;
  std::size_t shared_bytes = 0;
  unsigned threads = 0;
  unsigned cluster_size = 0;

  bool operator==(const launch_kind&) const = default;
};

/// Setting up takes as long as launching, and a program repeats a few kinds. One may push another out of its place.
launch_kind& remembered_place(const launch_kind& kind) {
  thread_local std::array<launch_kind, tuning::remembered_launches> ready{};
  return ready[(reinterpret_cast<std::uintptr_t>(kind.kernel) + kind.shared_bytes + kind.threads + kind.cluster_size) %
               ready.size()];
}

class kernel_launch {
 public:
  kernel_launch(const gpu& on, const char* op, const launch_request& request)
      : on_(on),
        op_(op),
        request_(request),
        facts_(facts_for(request.kernel, op)),
        config_{request.config.grid, request.config.block, request.shared_bytes, on.stream(), attributes_.data(), 0} {}

  /// Returns false, having launched nothing, if its blocks cannot run together.
  bool start(const void* job, void* plan) {
    if ((request_.cluster_size || needs_large_shared()) && !make_ready()) return false;
    if (request_.cluster_size) {
      add(cudaLaunchAttributeClusterDimension).clusterDim = {*request_.cluster_size, 1, 1};
      // By default a cluster may avoid both SMs of a pair if another kernel holds one, and so find none free.
      add(cudaLaunchAttributeClusterSchedulingPolicyPreference).clusterSchedulingPolicyPreference =
          cudaClusterSchedulingPolicyLoadBalancing;
    }
    // It may overlap the end of the kernel before it, if its `await_earlier_kernels` was compiled in.
    if (is_recent()) add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
    std::array<void*, 2> addresses{const_cast<void*>(job), plan};
    check_cuda(cudaLaunchKernelExC(&config_, request_.kernel, addresses.data()), op_, "launching a kernel");
    return true;
  }

  int clusters_at_once() {
    opt_in();
    return clusters_held();
  }

 private:
  [[nodiscard]] bool is_recent() const { return facts_.architecture >= 90; }
  [[nodiscard]] bool needs_large_shared() const {
    return static_cast<int>(request_.shared_bytes) + facts_.static_shared_bytes > tuning::shared_bytes;
  }

  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) {
    attributes_.at(config_.numAttrs).id = id;
    return attributes_.at(config_.numAttrs++).val;
  }

  bool make_ready() {
    const launch_kind kind{contexts_for(on_.stream()), request_.kernel, request_.shared_bytes, config_.blockDim.x,
                           request_.cluster_size.value_or(0)};
    launch_kind& place = remembered_place(kind);
    if (kind.contexts.exists && place == kind) return true;
    opt_in();
    if (request_.cluster_size && clusters_held() == 0) return false;
    place = kind;
    return true;
  }

  /// Each context needs it. It is always the most, since a smaller one would lower another thread's.
  void opt_in() const {
    if (!needs_large_shared()) return;
    const int most = facts_for(on_, op_).shared_bytes_per_block - facts_.static_shared_bytes;
    check_cuda(cudaFuncSetAttribute(request_.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most), op_,
               "asking for shared memory");
  }

  /// By the stream's SMs, which may be only part of the device.
  int clusters_held() {
    add(cudaLaunchAttributeClusterDimension).clusterDim = {request_.cluster_size.value_or(1), 1, 1};
    int clusters = 0;
    const cudaError_t status = cudaOccupancyMaxActiveClusters(&clusters, request_.kernel, &config_);
    --config_.numAttrs;
    if (status != cudaSuccess) (void)cudaGetLastError();
    return clusters;
  }

  const gpu& on_;
  const char* op_;
  const launch_request& request_;
  const kernel_facts& facts_;
  std::array<cudaLaunchAttribute, 3> attributes_{};
  cudaLaunchConfig_t config_;
};

}  // namespace

bool launch(const gpu& on, const char* op, const planned_launch& planned, job_bytes job,
            std::span<const std::uint64_t> origins) {
  if (recorder* const taker = recorder::current()) return taker->take(op, planned, job, origins);
  std::array<std::uint64_t, max_plan_words> words;
  std::ranges::copy(planned.words, words.begin());
  for (const named_address& one : planned.addresses) words[one.word] += origins[one.origin];
  return kernel_launch(on, op, planned.request).start(job.data, words.data());
}

int clusters_at_once(const char* op, const launch_request& request) {
  // The null stream stands for the whole device, so that the plan, and with it the bits, do not depend on a stream.
  return kernel_launch(gpu{}, op, request).clusters_at_once();
}

}  // namespace weft::detail
