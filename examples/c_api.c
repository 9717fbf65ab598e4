// The C API from start to finish: batch norm's backward on a (2, 3, 2) tensor, and a broadcast sum.
// usage: c_api [host|gpu]. It needs CUDA's headers only to hold GPU memory, which WITH_CUDA turns on.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>
#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

static int32_t device = WEFT_HOST;
static void* stream = NULL;

static void require(bool holds, const char* why) {
  if (holds) return;
  (void)fprintf(stderr, "c_api: %s\n", why);
  exit(1);  // NOLINT(concurrency-mt-unsafe): there is one thread
}

static void check(weft_status status) { require(status == WEFT_SUCCESS, weft_last_error()); }

// --- Memory, which weft leaves to its caller.

static void* allocate(size_t bytes) {
  void* memory = NULL;
  if (bytes == 0) return NULL;
  if (device == WEFT_HOST) memory = malloc(bytes);
#ifdef WITH_CUDA
  if (device != WEFT_HOST) cudaMalloc(&memory, bytes);
#endif
  require(memory != NULL, "there is no memory left");
  return memory;
}

static void release(void* memory) {
  if (device == WEFT_HOST) free(memory);
#ifdef WITH_CUDA
  if (device != WEFT_HOST) cudaFree(memory);
#endif
}

/// It waits for the stream.
static void transfer(void* to, const void* from, size_t bytes) {
  if (device == WEFT_HOST) memcpy(to, from, bytes);
#ifdef WITH_CUDA
  if (device == WEFT_HOST) return;
  require(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream) == cudaSuccess &&
              cudaStreamSynchronize(stream) == cudaSuccess,
          "a copy failed");
#endif
}

static size_t size_of(const weft_tensor* tensor) {
  size_t size = 1;
  for (int axis = 0; axis < tensor->rank; ++axis) size *= (size_t)tensor->shape[axis];
  return size;
}

/// A row-major fp32 tensor. An output has no `values`.
static weft_tensor make_tensor(int32_t rank, const int64_t* shape, const float* values) {
  weft_tensor tensor = {.dtype = WEFT_FLOAT32, .rank = rank, .shape = shape, .device = device};
  tensor.data = allocate(size_of(&tensor) * sizeof(float));
  if (values != NULL) transfer(tensor.data, values, size_of(&tensor) * sizeof(float));
  return tensor;
}

static void expect(const char* name, const weft_tensor* tensor, const float* expected) {
  float got[12];
  bool right = true;
  transfer(got, tensor->data, size_of(tensor) * sizeof(float));
  printf("%s:", name);
  for (size_t i = 0; i < size_of(tensor); ++i) {
    printf(" %g", got[i]);
    right = right && got[i] - expected[i] < 1e-3F && expected[i] - got[i] < 1e-3F;
  }
  printf("\n");
  require(right, "that is wrong");
}

// --- The ops.

static void batch_norm_backward(void) {
  const int64_t shape[] = {2, 3, 2};
  const int64_t channels[] = {3};
  const weft_tensor x = make_tensor(3, shape, (const float[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  const weft_tensor zeros = make_tensor(1, channels, (const float[]){0, 0, 0});
  const weft_tensor ones = make_tensor(1, channels, (const float[]){1, 1, 1});
  const weft_tensor dx = make_tensor(3, shape, NULL);
  const weft_tensor dw = make_tensor(1, channels, NULL);
  const weft_tensor db = make_tensor(1, channels, NULL);
  const bool output_mask[] = {true, true, true};

  size_t workspace_size = 0;
  weft_executor* executor = NULL;
  check(weft_batch_norm_backward_get_workspace_size(/*grad_output=*/&x, /*input=*/&x, /*weight=*/&ones,
                                                    /*running_mean=*/NULL, /*running_var=*/NULL, /*save_mean=*/&zeros,
                                                    /*save_invstd=*/&ones, /*training=*/true, /*eps=*/1e-5, output_mask,
                                                    &dx, &dw, &db, &workspace_size, &executor));
  void* const workspace = allocate(workspace_size);
  check(weft_batch_norm_backward(workspace, workspace_size, executor, stream));
  weft_executor_destroy(executor);

  expect("grad_input", &dx,
         (const float[]){-3.5F, -24, -82.5F, -121, -265.5F, -330, -126.5F, -147, -313.5F, -352, -652.5F, -717});
  expect("grad_weight", &dw, (const float[]){86, 158, 262});
  expect("grad_bias", &db, (const float[]){14, 22, 30});
  void* const all[] = {workspace, x.data, zeros.data, ones.data, dx.data, dw.data, db.data};
  for (size_t i = 0; i < sizeof all / sizeof *all; ++i) release(all[i]);
}

/// a[i, j] += b[j], twice, and then with another b. One executor serves all three.
static void broadcast_sum(void) {
  const int64_t shape[] = {2, 3};
  const weft_tensor a = make_tensor(2, shape, (const float[]){1, 2, 3, 4, 5, 6});
  const weft_tensor b = make_tensor(1, shape + 1, (const float[]){10, 20, 30});
  const weft_tensor other_b = make_tensor(1, shape + 1, (const float[]){100, 200, 300});

  size_t workspace_size = 0;
  weft_executor* executor = NULL;
  check(weft_add_get_workspace_size(&a, &b, &a, &workspace_size, &executor));
  void* const workspace = allocate(workspace_size);
  check(weft_add(workspace, workspace_size, executor, stream));
  check(weft_add(workspace, workspace_size, executor, stream));
  check(weft_executor_set_data(executor, (void* const[]){a.data, other_b.data, a.data}, 3));
  check(weft_add(workspace, workspace_size, executor, stream));
  weft_executor_destroy(executor);

  expect("a", &a, (const float[]){121, 242, 363, 124, 245, 366});
  void* const all[] = {workspace, a.data, b.data, other_b.data};
  for (size_t i = 0; i < sizeof all / sizeof *all; ++i) release(all[i]);
}

static bool start_gpu(void) {
#ifdef WITH_CUDA
  cudaStream_t own = NULL;
  if (cudaStreamCreate(&own) == cudaSuccess) {
    device = 0;
    stream = own;
  }
#endif
  return device != WEFT_HOST;
}

int main(int argc, char** argv) {
  const bool wants_host = argc == 2 && strcmp(argv[1], "host") == 0;
  const bool wants_gpu = argc == 2 && strcmp(argv[1], "gpu") == 0;
  require(argc == 1 || wants_host || wants_gpu, "usage: c_api [host|gpu]");
  if (!wants_host && !start_gpu() && wants_gpu) {
    puts("there is no GPU");
    return 77;
  }
  printf("c_api, on the %s\n", device == WEFT_HOST ? "host" : "GPU");
  batch_norm_backward();
  broadcast_sum();
  return 0;
}
