// Loads the libraries on the command line, in order and with their symbols global, and has each sum 0 to 999.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstdio>
#include <vector>

int main(int argc, char** argv) {
  std::vector<float (*)(float*)> sums;
  for (int i = 1; i < argc; ++i) {
    void* const library = dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL);
    if (library == nullptr) {
      std::printf("cannot load %s\n", argv[i]);
      return 1;
    }
    sums.push_back(reinterpret_cast<float (*)(float*)>(dlsym(library, "sum_to_999")));
  }
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) return 77;
  int right = 0;
  for (const auto sum : sums) {
    void* memory = nullptr;
    if (cudaMallocHost(&memory, 1001 * sizeof(float)) != cudaSuccess) return 1;
    const float total = sum(static_cast<float*>(memory));
    std::printf("%.1f\n", total);
    right += total == 499'500 ? 1 : 0;
  }
  return right == 2 ? 0 : 1;
}
