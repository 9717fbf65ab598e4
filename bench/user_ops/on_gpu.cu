// GPU time per call with a cold cache: calls on rotating inputs, in one CUDA graph, by the median replay.
#include <algorithm>
#include <array>
#include <stdexcept>

#include "machine.hpp"
#include "tensors.hpp"

namespace user_ops {
namespace {

constexpr i64 gibibyte = i64{1} << 30;
constexpr std::size_t pool_bytes = 12 * gibibyte;
constexpr std::size_t scratch_bytes = gibibyte / 4;
constexpr std::size_t cold_bytes = gibibyte;  // twenty times an H100's L2
constexpr std::size_t most_input_sets = 64;
constexpr int replays = 7;
constexpr int block_size = 256;

std::byte* pool = nullptr;

void must(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

i64 divide_up(i64 count, i64 divisor) { return (count + divisor - 1) / divisor; }

unsigned blocks_for(i64 count) { return static_cast<unsigned>(divide_up(count, block_size)); }

template <class T>
__global__ void fill_randomly(T* data, i64 count, random_sequence random) {
  const i64 i = i64{blockIdx.x} * block_size + threadIdx.x;
  if (i < count) data[i] = random.at<T>(i);
}

__global__ void plain_copy(const uint4* from, uint4* to, i64 count) {
  const i64 i = i64{blockIdx.x} * block_size + threadIdx.x;
  if (i < count) to[i] = from[i];
}

using numbered_call = std::function<void(i64)>;

cudaGraph_t capture(i64 calls, const numbered_call& call) {
  cudaGraph_t graph = nullptr;
  must(cudaStreamBeginCapture(on.stream(), cudaStreamCaptureModeGlobal));
  try {
    for (i64 i = 0; i < calls; ++i) call(i);
  } catch (...) {
    cudaStreamEndCapture(on.stream(), &graph);  // The next case needs the stream.
    throw;
  }
  must(cudaStreamEndCapture(on.stream(), &graph));
  return graph;
}

double microseconds(i64 calls, const numbered_call& call) {
  cudaGraph_t graph = capture(calls, call);
  cudaGraphExec_t replay = nullptr;
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  must(cudaGraphInstantiate(&replay, graph));
  must(cudaEventCreate(&start));
  must(cudaEventCreate(&end));
  std::array<float, replays> milliseconds{};
  for (float& elapsed : milliseconds) {
    must(cudaEventRecord(start, on.stream()));
    must(cudaGraphLaunch(replay, on.stream()));
    must(cudaEventRecord(end, on.stream()));
    must(cudaEventSynchronize(end));
    must(cudaEventElapsedTime(&elapsed, start, end));
  }
  must(cudaEventDestroy(start));
  must(cudaEventDestroy(end));
  must(cudaGraphExecDestroy(replay));
  must(cudaGraphDestroy(graph));
  std::sort(milliseconds.begin(), milliseconds.end());
  return milliseconds[replays / 2] * 1e3 / static_cast<double>(calls);
}

/// The time of a plain kernel that reads half of `bytes` and writes the other half, rotating as the op does.
double floor_microseconds(i64 bytes, i64 calls, i64 set_count) {
  const i64 vectors = divide_up(bytes, 2 * sizeof(uint4));
  const i64 pitch = divide_up(vectors, 32) * 32;  // 512 bytes, the alignment of the op's tensors
  return microseconds(calls, [&](i64 i) {
    uint4* const from = reinterpret_cast<uint4*>(pool) + i % set_count * 2 * pitch;
    plain_copy<<<blocks_for(vectors), block_size, 0, on.stream()>>>(from, from + pitch, vectors);
  });
}

}  // namespace

std::span<std::byte> open_pool() {
  if (!weft::gpu_available()) throw std::runtime_error("there is no GPU; weft_user_ops_host runs the checks alone");
  cudaStream_t stream = nullptr;
  void* scratch = nullptr;
  must(cudaStreamCreate(&stream));
  must(cudaMalloc(&pool, pool_bytes));
  must(cudaMalloc(&scratch, scratch_bytes));
  on = weft::gpu{stream}.with_scratch(scratch, scratch_bytes);
  return {pool, pool_bytes};
}

void fill(weft::dtype type, void* data, i64 count, const random_sequence& random) {
  with_element_type(type, [&]<class T>() {
    fill_randomly<<<blocks_for(count), block_size, 0, on.stream()>>>(static_cast<T*>(data), count, random);
  });
}

void copy_to_host(std::span<std::byte> to, const void* from) {
  must(cudaStreamSynchronize(on.stream()));
  must(cudaMemcpy(to.data(), from, to.size(), cudaMemcpyDeviceToHost));
}

std::optional<times> measure(const timed_case& timed) {
  std::vector<job> sets;
  while (sets.size() < most_input_sets && used_pool_bytes() < cold_bytes) sets.push_back(timed.make());
  const auto set_count = static_cast<i64>(sets.size());
  const i64 least_calls = timed.bytes > gibibyte ? 2 : 8;  // enough to hide the start of a replay
  const i64 calls = std::max(least_calls, set_count);
  const numbered_call call = [&](i64 i) { sets[i % set_count].run(); };

  // The first call loads the kernels, and a round of calls then warms the GPU up.
  call(0);
  must(cudaStreamSynchronize(on.stream()));
  for (i64 i = 0; i < calls; ++i) call(i);

  const double with_weft = microseconds(calls, call);
  return times{floor_microseconds(timed.bytes, calls, set_count), with_weft};
}

}  // namespace user_ops
