// Synchronized batch norm over NCCL, with a rank and a thread for each GPU that there is.
#include <future>
#include <memory>
#include <weft/nccl.hpp>

#include "../support/graph.hpp"
#include "../support/split_batch.hpp"

using namespace testing;

namespace {

class all_gpus {
 public:
  all_gpus() {
    REQUIRE_CUDA(cudaGetDeviceCount(&ranks_));
    MESSAGE("ranks: ", ranks_);
    communicators_.resize(ranks_);
    REQUIRE_CUDA(ncclCommInitAll(communicators_.data(), ranks_, nullptr));
  }
  all_gpus(const all_gpus&) = delete;
  all_gpus& operator=(const all_gpus&) = delete;
  ~all_gpus() {
    for (ncclComm_t one : communicators_) ncclCommDestroy(one);
  }

  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] ncclComm_t operator[](int rank) const { return communicators_[rank]; }

  /// Returns when all have, so that no rank allocates while another's collective waits for it.
  void on_each(const std::function<void(int)>& work) const {
    std::vector<std::future<void>> running;
    running.reserve(ranks_);
    for (int rank = 0; rank < ranks_; ++rank) {
      running.push_back(std::async(std::launch::async, [&work, rank] {
        REQUIRE_CUDA(cudaSetDevice(rank));
        work(rank);
      }));
    }
    for (std::future<void>& one : running) one.get();
  }

  /// Uneven, and with the second rank empty.
  [[nodiscard]] std::vector<std::int64_t> samples() const {
    std::vector<std::int64_t> result(ranks_);
    for (int rank = 0; rank < ranks_; ++rank) result[rank] = rank == 1 ? 0 : 6 + rank;
    return result;
  }

 private:
  int ranks_ = 0;
  std::vector<ncclComm_t> communicators_;
};

/// Loading a kernel waits for running ones, so it must not happen behind a collective that waits for this process.
template <class T>
void load_kernels(const rank_tensors<T>& spare) {
  const tensor<double> message(weft::gpu{}, {1, 3, spare.batch.channels});
  const weft::view<double> local = message.view().select(0, 0);
  weft::batch_norm_local_statistics(weft::gpu{}, spare.forward(), local);
  weft::batch_norm_merge_statistics(weft::gpu{}, spare.forward(), message.view());
  weft::batch_norm_apply(weft::gpu{}, spare.forward());
  weft::batch_norm_local_gradient_sums(weft::gpu{}, spare.backward(), local);
  weft::batch_norm_apply_gradient(weft::gpu{}, spare.backward(), local);
  REQUIRE_CUDA(cudaDeviceSynchronize());
}

template <class T>
struct rank_state {
  rank_state(const split_batch& batch, int rank, placement (*place)(const weft::dims&))
      : own(weft::gpu{}, batch, rank, place),
        bytes(std::max(weft::sync_batch_norm_train_scratch_bytes(weft::gpu{}, own.forward(), batch.ranks()),
                       weft::sync_batch_norm_backward_scratch_bytes(weft::gpu{}, own.backward()))),
        scratch(weft::gpu{}, {bytes}) {
    load_kernels(rank_tensors<T>(weft::gpu{}, batch, rank, place));
  }

  void step(const weft::gpu& on, ncclComm_t communicator) const {
    weft::sync_batch_norm_train(on, communicator, own.forward());
    weft::sync_batch_norm_backward(on, communicator, own.backward());
  }

  rank_tensors<T> own;
  std::size_t bytes;
  tensor<std::uint8_t> scratch;
  own_stream stream;
  cudaGraphExec_t graph = nullptr;
};

template <class T>
void check_step(const all_gpus& gpus, const split_batch& batch, placement (*place)(const weft::dims&)) {
  std::vector<std::unique_ptr<rank_state<T>>> states(gpus.ranks());
  gpus.on_each([&](int rank) { states[rank] = std::make_unique<rank_state<T>>(batch, rank, place); });
  gpus.on_each([&](int rank) { states[rank]->step(weft::gpu{states[rank]->stream.get()}, gpus[rank]); });
  gpus.on_each([&](int rank) { states[rank]->own.check(); });
}

}  // namespace

GPU_TEST("the ranks of a communicator equal one rank on the joined batch, in every fused form") {
  const all_gpus gpus;
  for (int form = 0; form < 4; ++form) {
    INFO("form ", form);
    const split_batch batch(gpus.samples(), 32, 196, form);
    check_step<__half>(gpus, batch, channels_last);
    check_step<__nv_bfloat16>(gpus, batch, row_major);
    check_step<float>(gpus, batch, row_major);
    check_step<double>(gpus, batch, channels_last);
  }
}

GPU_TEST("a step with its collectives can be captured, so nothing in it synchronizes") {
  const all_gpus gpus;
  const split_batch batch(gpus.samples(), 32, 196, 3);
  check_step<float>(gpus, batch, row_major);  // NCCL connects on its first collective.
  std::vector<std::unique_ptr<rank_state<float>>> states(gpus.ranks());
  gpus.on_each([&](int rank) { states[rank] = std::make_unique<rank_state<float>>(batch, rank, row_major); });
  gpus.on_each([&](int rank) {
    rank_state<float>& state = *states[rank];
    cudaGraph_t graph = nullptr;
    REQUIRE_CUDA(cudaStreamBeginCapture(state.stream.get(), cudaStreamCaptureModeThreadLocal));
    state.step(weft::gpu{state.stream.get()}.with_scratch(state.scratch.view().data(), state.bytes), gpus[rank]);
    REQUIRE_CUDA(cudaStreamEndCapture(state.stream.get(), &graph));
    REQUIRE_CUDA(cudaGraphInstantiate(&state.graph, graph));
    REQUIRE_CUDA(cudaGraphDestroy(graph));
    check_equal(state.own.running_var.read(), filled(32, 1));
  });
  gpus.on_each([&](int rank) { REQUIRE_CUDA(cudaGraphLaunch(states[rank]->graph, states[rank]->stream.get())); });
  gpus.on_each([&](int rank) {
    states[rank]->own.check();
    REQUIRE_CUDA(cudaGraphExecDestroy(states[rank]->graph));
  });
}

GPU_TEST("a null communicator is refused") {
  const split_batch batch({2}, 3, 4, 0);
  const rank_tensors<float> own(weft::gpu{}, batch, 0, row_major);
  check_error(weft::error_code::invalid_argument, "the communicator cannot be used: it is null",
              [&] { weft::sync_batch_norm_train(weft::gpu{}, nullptr, own.forward()); });
  check_equal(own.running_var.read(), filled(3, 1));
}
