#include "recorder.hpp"

#include "runtime.hpp"

namespace weft::detail {
namespace {

thread_local recorder* recording = nullptr;

}  // namespace

recorder::recorder(std::size_t teams) : teams_left_(teams) { recording = this; }

recorder::~recorder() { recording = nullptr; }

recorder* recorder::current() { return recording; }

bool recorder::take(const char* op, const planned_launch& planned, job_bytes job,
                    std::span<const std::uint64_t> origins) {
  if (planned.request.cluster_size) {
    if (teams_left_ == 0) return false;
    --teams_left_;
  }
  (void)facts_for(planned.request.kernel, op);  // Loading a kernel may allocate and wait, which a replay must not.
  const auto* const bytes = static_cast<const std::byte*>(job.data);
  launches_.push_back({planned, {bytes, bytes + job.size}, {origins.begin(), origins.end()}});
  return true;
}

}  // namespace weft::detail
