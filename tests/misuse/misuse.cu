// Calls that must not compile. Each test defines one of the macros, and expects its message.
#include <functional>
#ifdef NO_MERGE
#include <weft/reduce.cuh>
#else
#include <weft/map.cuh>
#endif

struct lacks_merge {
  WEFT_HOST_DEVICE static float identity() { return 0; }
  WEFT_HOST_DEVICE static float step(float s, float x) { return s + x; }
};

void misuse([[maybe_unused]] const weft::view<float>& y, [[maybe_unused]] const weft::view<const float>& x) {
#if defined(WRONG_ARITY)
  weft::map(weft::gpu{}, y, weft::plus{}, x);
#elif defined(CONST_OUTPUT)
  weft::map(weft::gpu{}, x, weft::relu{}, y);
#elif defined(DEVICE_LAMBDA_ON_HOST)
  weft::map(weft::host{}, y, [] __device__(float v) { return v; }, x);
#elif defined(HOST_FUNCTOR_ON_GPU)
  weft::map(weft::gpu{}, y, std::plus<float>{}, x, x);
#elif defined(NO_MERGE)
  weft::reduce(weft::gpu{}, y, lacks_merge{}, {0}, x);
#endif
}
