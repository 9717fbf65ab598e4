// Calls that must not compile. Each test defines one of the macros, and expects its message.
#include <functional>
#if defined(NO_MERGE) || defined(INTEGER_IDENTITY) || defined(NON_CONST_FINISH) || defined(DEVICE_LAMBDA_IN_FRONT)
#include <weft/reduce.cuh>
#elif defined(PER_GROUP_IN_MAP)
#include <weft/normalize.cuh>
#else
#include <weft/map.cuh>
#endif

struct lacks_merge {
  WEFT_HOST_DEVICE static float identity() { return 0; }
  WEFT_HOST_DEVICE static float step(float s, float x) { return s + x; }
};

struct truncates {
  WEFT_HOST_DEVICE static float step(float s, float x) { return s + x; }
  WEFT_HOST_DEVICE static auto identity() { return 0; }
  WEFT_HOST_DEVICE static float merge(float s, float t) { return s + t; }
};

struct finishes_mutably : lacks_merge {
  WEFT_HOST_DEVICE static float merge(float s, float t) { return s + t; }
  WEFT_HOST_DEVICE float finish(float s, auto count) { return s / count; }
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
#elif defined(INTEGER_IDENTITY)
  weft::reduce(weft::gpu{}, y, truncates{}, {0}, x);
#elif defined(NON_CONST_FINISH)
  weft::reduce(weft::gpu{}, y, finishes_mutably{}, {0}, x);
#elif defined(ADD_TO_IN_MAP)
  weft::map(weft::gpu{}, weft::add_to(y), weft::relu{}, x);
#elif defined(DEVICE_LAMBDA_IN_FRONT)
  weft::reduce(weft::gpu{}, y, weft::mapped([] __device__(float v) { return v; }, weft::sum{}), {0}, x);
#elif defined(PER_GROUP_IN_MAP)
  weft::map(weft::gpu{}, y, weft::relu{}, weft::per_group(x));
#elif defined(NO_RESULT)
  weft::map(weft::host{}, y, [](float) {}, x);
#endif
}
