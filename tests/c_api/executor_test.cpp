// What the C API promises of every op: statuses, messages, and the life of an executor.
#include <cuda.h>
#include <dlfcn.h>

#include <limits>
#include <thread>

#include "../support/graph.hpp"
#include "../support/split_batch.hpp"
#include "calls.hpp"

using namespace testing;

namespace {

template <class T, class On>
void plan_training(planned& call, const On& on, const rank_tensors<T>& t) {
  const auto d = describer(on);
  require_success(weft_batch_norm_train_get_workspace_size(
      d(t.x), nullptr, d(t.weight), d(t.bias), d(t.running_mean), d(t.running_var), split_batch::momentum, 1e-5,
      WEFT_ACTIVATION_NONE, d(t.y), d(t.mean), d(t.invstd), &call.bytes, &call.executor));
}

template <class T, class On>
void plan_backward(planned& call, const On& on, const rank_tensors<T>& t) {
  const auto d = describer(on);
  require_success(weft_batch_norm_backward_get_workspace_size(d(t.dy), d(t.x), d(t.weight), nullptr, nullptr, d(t.mean),
                                                              d(t.invstd), true, 1e-5, all_gradients, d(t.dx),
                                                              d(t.d_weight), d(t.d_bias), &call.bytes, &call.executor));
}

template <class T>
void* data_of(const tensor<T>& of) {
  return of.view().data() - described::offset;
}

placement one_element_in(const weft::dims& shape) {
  placement place = row_major(shape);
  ++place.offset;
  ++place.storage;
  return place;
}

/// A stream on 16 of the GPU's SMs.
class small_share {
 public:
#define DRIVER(name) reinterpret_cast<decltype(&name)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #name))
  small_share() {
    CUdevResource all{};
    CUdevResource part{};
    CUdevResourceDesc description = nullptr;
    unsigned parts = 1;
    REQUIRE_CUDA(DRIVER(cuDeviceGetDevResource)(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    REQUIRE_CUDA(DRIVER(cuDevSmResourceSplitByCount)(&part, &parts, &all, nullptr, 0, 16));
    REQUIRE_CUDA(DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1));
    REQUIRE_CUDA(DRIVER(cuGreenCtxCreate)(&context_, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    REQUIRE_CUDA(DRIVER(cuGreenCtxStreamCreate)(&stream_, context_, CU_STREAM_NON_BLOCKING, 0));
  }
  small_share(const small_share&) = delete;
  small_share& operator=(const small_share&) = delete;
  ~small_share() {
    cudaStreamDestroy(stream_);
    DRIVER(cuGreenCtxDestroy)(context_);
  }
#undef DRIVER

  [[nodiscard]] cudaStream_t get() const { return stream_; }

 private:
  CUgreenCtx context_ = nullptr;
  CUstream stream_ = nullptr;
};

}  // namespace

TEST_ON_BOTH("the first call writes nothing, and each run updates the running statistics once") {
  const auto d = describer(on);
  const tensor<float> x(on, {4, 1}, {1, 2, 3, 4});
  const tensor<float> y(on, {4, 1});
  const tensor<float> mean(on, {1}, {0});
  const tensor<float> variance(on, {1}, {1});
  planned call;
  require_success(weft_batch_norm_train_get_workspace_size(d(x), nullptr, nullptr, nullptr, d(mean), d(variance), 0.1,
                                                           1e-5, WEFT_ACTIVATION_NONE, d(y), nullptr, nullptr,
                                                           &call.bytes, &call.executor));
  check_equal(mean.read(), {0});
  check_equal(y.read(), filled(4, 77));
  for (const double expected : {0.25, 0.475, 0.6775}) {
    call.run(on, weft_batch_norm_train);
    check_near(mean.read(), {expected}, 1e-6);
  }
}

TEST_ON_BOTH("an executor takes new pointers, of any alignment, with the same workspace size") {
  const split_batch batch({8}, 6, 4096, 0);
  const rank_tensors<__half> first(on, batch, 0, row_major);
  planned forward;
  planned backward;
  plan_training(forward, on, first);
  plan_backward(backward, on, first);
  for (const auto place : {one_element_in, row_major}) {
    const rank_tensors<__half> t(on, batch, 0, place);
    void* const to_forward[] = {
        data_of(t.x),           nullptr,      data_of(t.weight), data_of(t.bias),  data_of(t.running_mean),
        data_of(t.running_var), data_of(t.y), data_of(t.mean),   data_of(t.invstd)};
    void* const to_backward[] = {
        data_of(t.dy),     data_of(t.x),  data_of(t.weight),   nullptr,          nullptr, data_of(t.mean),
        data_of(t.invstd), data_of(t.dx), data_of(t.d_weight), data_of(t.d_bias)};
    require_success(weft_executor_set_data(forward.executor, to_forward, 9));
    require_success(weft_executor_set_data(backward.executor, to_backward, 10));
    forward.run(on, weft_batch_norm_train);
    backward.run(on, weft_batch_norm_backward);
    t.check();
  }
  check_equal(first.mean.read(), filled(6, 77));
  check_equal(first.dx.read(), filled(std::ssize(batch.x), 77));
}

TEST_ON_BOTH("new pointers are checked, and bad ones leave the executor as it was") {
  const auto d = describer(on);
  const tensor<float> x(on, {5}, {-1, 2, -3, 4, 5});
  const tensor<float> y(on, {4});
  planned call;
  require_success(weft_relu_get_workspace_size(d(x.view().slice(0, 0, 4)), d(y), &call.bytes, &call.executor));
  const auto set = [&](std::vector<void*> data) {
    return weft_executor_set_data(call.executor, data.data(), data.size());
  };
  char* const bytes = static_cast<char*>(data_of(x));
  check_status(set({bytes, bytes + 4}), WEFT_OVERLAP, "overlaps input");
  check_status(set({bytes + 2, data_of(y)}), WEFT_INVALID_ARGUMENT, "not aligned to the 4 bytes");
  check_status(set({bytes, nullptr}), WEFT_NULL_ARGUMENT, "output with shape (4) has a null pointer");
  check_status(set({bytes}), WEFT_INVALID_ARGUMENT, "1 new pointers for 2 tensor parameters");
  check_status(weft_executor_set_data(call.executor, nullptr, 2), WEFT_NULL_ARGUMENT, "data is null");
  call.run(on, weft_relu);
  check_equal(y.read(), {0, 2, 0, 4});
  check_equal(x.read(), {-1, 2, -3, 4, 5});
}

TEST_ON_BOTH("each kind of bad argument has its status, and a message that names it") {
  const auto d = describer(on);
  const split_batch batch({2}, 3, 2, 0);
  const rank_tensors<float> t(on, batch, 0, row_major);
  const tensor<std::int32_t> whole(on, {2, 3, 2});
  const auto backward = [&](weft_status expected, const std::string& words, const weft_tensor* dy,
                            const weft_tensor* mean, const bool* mask, const weft_tensor* dx) {
    check_refused(expected, words, weft_batch_norm_backward_get_workspace_size, dy, d(t.x), nullptr, nullptr, nullptr,
                  mean, d(t.invstd), true, 1e-5, mask, dx, d(t.d_weight), d(t.d_bias));
  };
  backward(WEFT_NULL_ARGUMENT, "weft::batch_norm_backward: grad_output is absent", nullptr, d(t.mean), all_gradients,
           d(t.dx));
  backward(WEFT_NULL_ARGUMENT, "save_mean is absent", d(t.dy), nullptr, all_gradients, d(t.dx));
  backward(WEFT_NULL_ARGUMENT, "output_mask is null", d(t.dy), d(t.mean), nullptr, d(t.dx));
  backward(WEFT_NULL_ARGUMENT, "grad_input is null, but output_mask asks for it", d(t.dy), d(t.mean), all_gradients,
           nullptr);
  backward(WEFT_BAD_DTYPE, "grad_output has dtype int32", d(whole), d(t.mean), all_gradients, d(t.dx));
  backward(WEFT_BAD_SHAPE, "save_mean has shape (1), not (3)", d(t.dy), d(t.mean.view().slice(0, 0, 1)), all_gradients,
           d(t.dx));
  backward(WEFT_OVERLAP, "overlaps", d(t.dy), d(t.mean), all_gradients, d(t.x.view().flip(0)));

  check_refused(WEFT_INVALID_ARGUMENT, "activation is 9", weft_batch_norm_train_get_workspace_size, d(t.x), nullptr,
                nullptr, nullptr, nullptr, nullptr, 0.1, 1e-5, 9, d(t.y), nullptr, nullptr);
  check_refused(WEFT_INVALID_ARGUMENT, "3 channels do not make 2 equal groups", weft_group_norm_get_workspace_size,
                d(t.x), nullptr, nullptr, 2, 1e-5, 0, d(t.y), nullptr, nullptr);
  check_refused(WEFT_BAD_DTYPE, "weft::add: input 1 has dtype int32", weft_add_get_workspace_size, d(t.x), d(whole),
                d(t.y));
  check_refused(WEFT_BAD_SHAPE, "input 1 with shape (3) does not broadcast", weft_add_get_workspace_size, d(t.x),
                d(t.mean), d(t.y));
  check_refused(WEFT_NULL_ARGUMENT, "input is absent", weft_copy_get_workspace_size, nullptr, nullptr);
  const std::int64_t axes[9] = {0, 2, 2};
  check_refused(WEFT_INVALID_ARGUMENT, "repeat axis 2", weft_sum_get_workspace_size, d(t.x), axes, 3, d(t.mean));
  check_refused(WEFT_INVALID_ARGUMENT, "there are 9 axes", weft_sum_get_workspace_size, d(t.x), axes, 9, d(t.mean));
  check_refused(WEFT_NULL_ARGUMENT, "axes is null", weft_sum_get_workspace_size, d(t.x), nullptr, 2, d(t.mean));
  check_refused(WEFT_BAD_DTYPE, "int32 input needs int64", weft_sum_get_workspace_size, d(whole), axes, 2, d(t.mean));
  check_refused(WEFT_BAD_DTYPE, "weft::mean: input has dtype int32", weft_mean_get_workspace_size, d(whole), axes, 2,
                d(t.mean));
  check_equal(t.y.read(), filled(12, 77));
  check_equal(t.d_weight.read(), filled(3, 77));
  check_equal(t.x.read(), batch.x);
}

TEST_ON_BOTH("a description that makes no tensor is refused") {
  const tensor<float> x(on, {2, 2}, iota(4));
  const tensor<float> y(on, {2, 2});
  const auto refused = [&](weft_status expected, const std::string& words, auto change) {
    described input(on, x);
    change(input.fields);
    check_refused(expected, words, weft_copy_get_workspace_size, input, described(on, y));
  };
  constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();
  const std::int64_t negative[] = {2, -2};
  const std::int64_t vast[] = {huge, huge};
  refused(WEFT_BAD_DTYPE, "input has dtype unknown (15)", [](weft_tensor& one) { one.dtype = 15; });
  refused(WEFT_BAD_DTYPE, "input has dtype unknown (-1)", [](weft_tensor& one) { one.dtype = -1; });
  refused(WEFT_BAD_DTYPE, "input has dtype int16, not", [](weft_tensor& one) { one.dtype = WEFT_INT16; });
  refused(WEFT_BAD_SHAPE, "input has rank 9", [](weft_tensor& one) { one.rank = 9; });
  refused(WEFT_BAD_SHAPE, "input has rank -1", [](weft_tensor& one) { one.rank = -1; });
  refused(WEFT_NULL_ARGUMENT, "input has a null shape", [](weft_tensor& one) { one.shape = nullptr; });
  refused(WEFT_NULL_ARGUMENT, "has a null pointer", [](weft_tensor& one) { one.data = nullptr; });
  refused(WEFT_BAD_SHAPE, "weft::copy: input: shape (2, -2) has a negative extent",
          [&](weft_tensor& one) { one.shape = negative; });
  refused(WEFT_BAD_SHAPE, "overflow", [&](weft_tensor& one) { one.shape = vast; });
  refused(WEFT_BAD_SHAPE, "overflow", [&](weft_tensor& one) { one.strides = vast; });
  refused(WEFT_BAD_SHAPE, "leaves the address space", [&](weft_tensor& one) { one.offset = huge; });
  refused(WEFT_BAD_SHAPE, "leaves the address space", [&](weft_tensor& one) { one.offset = -huge; });
  refused(WEFT_INVALID_ARGUMENT, "input has device -2", [](weft_tensor& one) { one.device = -2; });
  refused(WEFT_INVALID_ARGUMENT, "but input is on GPU 5", [](weft_tensor& one) { one.device = 5; });
}

TEST_ON_BOTH("null strides mean row-major, and a tensor may have rank 0 or no elements") {
  const tensor<float> x(on, {2, 2}, iota(4));
  const tensor<float> scale(on, weft::dims{}, {10});
  described dense(on, x);
  described scalar(on, scale);
  dense.fields.strides = scalar.fields.strides = scalar.fields.shape = nullptr;
  run_both(on, BOTH_CALLS(multiply), dense, scalar, dense);
  check_equal(x.read(), {0, 10, 20, 30});

  const std::int64_t none[] = {0};
  const weft_tensor empty{nullptr, WEFT_FLOAT32, 1, none, nullptr, 0, device_of<On>};
  run_both(on, BOTH_CALLS(relu), &empty, &empty);
  run_both(on, BOTH_CALLS(sum), &empty, none, 1, scalar);
  check_equal(scale.read(), {0});
}

TEST_ON_BOTH("a second call refuses a null executor, and another op's") {
  const tensor<float> x(on, {1}, {3});
  const described d(on, x);
  planned call;
  check_status(weft_add_get_workspace_size(d, d, d, nullptr, &call.executor), WEFT_NULL_ARGUMENT,
               "workspace_size is null");
  check_status(weft_add_get_workspace_size(d, d, d, &call.bytes, nullptr), WEFT_NULL_ARGUMENT, "executor is null");
  check_status(weft_add(nullptr, 0, nullptr, nullptr), WEFT_NULL_ARGUMENT, "weft::add: executor is null");
  require_success(weft_add_get_workspace_size(d, d, d, &call.bytes, &call.executor));
  check_status(weft_multiply(nullptr, 0, call.executor, nullptr), WEFT_INVALID_ARGUMENT, "planned for add");
  require_success(weft_add(nullptr, 0, call.executor, nullptr));
  check_equal(x.read(), {6});
}

HOST_TEST("each thread has its own message") {
  CHECK(weft_relu(nullptr, 0, nullptr, nullptr) == WEFT_NULL_ARGUMENT);
  std::thread([] {
    CHECK(std::string(weft_last_error()).empty());
    check_status(weft_sum(nullptr, 0, nullptr, nullptr), WEFT_NULL_ARGUMENT, "weft::sum");
  }).join();
  CHECK(std::string(weft_last_error()) == "weft::relu: executor is null, but is required");
}

HOST_TEST("tensors on a GPU that is not the current one are refused, as a CUDA failure if there is none") {
  const tensor<float> x(weft::host{}, {1}, {3});
  described d(weft::host{}, x);
  d.fields.device = 1000;
  if (weft::gpu_available()) {
    check_refused(WEFT_INVALID_ARGUMENT, "on GPU 1000, but the current one is 0", weft_relu_get_workspace_size, d, d);
  } else {
    check_refused(WEFT_CUDA_FAILURE, "finding a GPU failed", weft_relu_get_workspace_size, d, d);
  }
}

GPU_TEST("GPU memory that is described as the host's is refused") {
  const tensor<float> x(weft::gpu{}, {1}, {3});
  const described d(weft::host{}, x);
  check_refused(WEFT_UNREACHABLE_MEMORY, "GPU memory", weft_relu_get_workspace_size, d, d);
}

GPU_TEST("a bad workspace is refused, and nothing is written") {
  const weft::gpu on;
  const split_batch batch({8}, 3, 50'001, 0);
  const rank_tensors<float> t(on, batch, 0, channels_last);
  planned call;
  plan_training(call, on, t);
  REQUIRE(call.bytes > 0);
  const tensor<std::uint8_t> workspace(on, {call.bytes});
  check_status(weft_batch_norm_train(workspace.view().data(), call.bytes - 1, call.executor, nullptr),
               WEFT_WORKSPACE_TOO_SMALL, "workspace has");
  check_status(weft_batch_norm_train(nullptr, call.bytes, call.executor, nullptr), WEFT_NULL_ARGUMENT, "workspace");
  check_status(weft_batch_norm_train(t.x.view().data(), call.bytes, call.executor, nullptr), WEFT_OVERLAP, "workspace");
  check_equal(t.running_var.read(), filled(3, 1));
  check_equal(t.x.read(), batch.x);
}

GPU_TEST("second calls are captured as kernels alone, and the graph outlives their executors") {
  const weft::gpu on;
  const own_stream stream;
  for (const split_batch& batch : {split_batch({4}, 8, 49, 0), split_batch({16}, 4, 32'768, 0)}) {
    for (const auto place : {row_major, channels_last, one_element_in}) {
      const rank_tensors<float> t(on, batch, 0, place);
      auto calls = std::make_unique<planned[]>(2);
      plan_training(calls[0], on, t);
      plan_backward(calls[1], on, t);
      const std::size_t bytes = std::max(calls[0].bytes, calls[1].bytes);
      const tensor<std::uint8_t> workspace(on, {bytes});
      const captured step(stream.get(), [&] {
        require_success(weft_batch_norm_train(workspace.view().data(), bytes, calls[0].executor, stream.get()));
        require_success(weft_batch_norm_backward(workspace.view().data(), bytes, calls[1].executor, stream.get()));
      });
      calls.reset();
      check_equal(t.running_var.read(), filled(batch.channels, 1));
      step.replay();
      t.check();

      std::vector<cudaGraphNode_t> nodes(16);
      std::size_t count = nodes.size();
      REQUIRE_CUDA(cudaGraphGetNodes(step.graph(), nodes.data(), &count));
      CHECK(count >= 2);
      for (std::size_t i = 0; i < count; ++i) {
        cudaGraphNodeType type{};
        REQUIRE_CUDA(cudaGraphNodeGetType(nodes[i], &type));
        CHECK(type == cudaGraphNodeTypeKernel);
      }
    }
  }
}

GPU_TEST("an executor gives the bits of the C++ call, from any thread") {
  const weft::gpu on;
  const split_batch batch({32}, 64, 784, 0);
  for (const auto place : {row_major, channels_last}) {
    const rank_tensors<float> direct(on, batch, 0, place);
    weft::batch_norm_train(on, direct.forward());
    const rank_tensors<float> t(on, batch, 0, place);
    planned call;
    plan_training(call, on, t);
    const tensor<std::uint8_t> workspace(on, {call.bytes});
    weft_status status = -1;
    std::thread([&] {
      status = weft_batch_norm_train(workspace.view().data(), call.bytes, call.executor, nullptr);
    }).join();
    REQUIRE(status == WEFT_SUCCESS);
    check_equal(t.y.read(), direct.y.read());
    check_equal(t.invstd.read(), direct.invstd.read());
  }
}

GPU_TEST("an executor that was planned for the whole GPU runs on a part of it") {
  const weft::gpu on;
  const split_batch batch({16}, 4, 65'536, 0);
  for (const auto place : {row_major, channels_last}) {
    const rank_tensors<float> t(on, batch, 0, place);
    planned forward;
    planned backward;
    plan_training(forward, on, t);
    plan_backward(backward, on, t);
    const std::size_t bytes = std::max(forward.bytes, backward.bytes);
    const tensor<std::uint8_t> workspace(on, {bytes});
    const small_share stream;
    require_success(weft_batch_norm_train(workspace.view().data(), bytes, forward.executor, stream.get()));
    require_success(weft_batch_norm_backward(workspace.view().data(), bytes, backward.executor, stream.get()));
    REQUIRE_CUDA(cudaStreamSynchronize(stream.get()));
    t.check();
  }
}
