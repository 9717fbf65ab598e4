// Calls that must not compile. Each test defines one of the macros, and expects its message.
#include <cmath>
#include <functional>
#include <weft/gradient.hpp>
#if defined(NO_MERGE) || defined(INTEGER_IDENTITY) || defined(NON_CONST_FINISH) || defined(DEVICE_LAMBDA_IN_FRONT) || \
    defined(COMPLEX_MAX)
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

struct log_gamma {
  WEFT_HOST_DEVICE auto operator()(auto x) const { return lgamma(x); }
};

struct qualified_exp {
  template <class T>
  WEFT_HOST_DEVICE T operator()(T x) const {
    return x * std::exp(x);
  }
};

struct product_of_floats {
  WEFT_HOST_DEVICE float operator()(float a, float b) const { return a * b; }
};

struct both_signs {
  template <class T>
  struct pair {
    T first, second;
  };
  template <class T>
  WEFT_HOST_DEVICE pair<T> operator()(T x) const {
    return {x, -x};
  }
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
#elif defined(NO_DERIVATIVE)
  weft::map(weft::gpu{}, y, weft::gradient(log_gamma{}), x, x);
#elif defined(QUALIFIED_FUNCTION)
  weft::map(weft::gpu{}, y, weft::gradient(qualified_exp{}), x, x);
#elif defined(GRADIENT_OF_NO_TEMPLATE)
  weft::map(weft::gpu{}, weft::outs(y, y), weft::gradient(product_of_floats{}), x, x, x);
#elif defined(GRADIENT_WITHOUT_DY)
  weft::map(weft::gpu{}, weft::outs(y, y), weft::gradient(weft::multiplies{}), x, x);
#elif defined(GRADIENT_OF_DEVICE_LAMBDA)
  weft::map(weft::gpu{}, y, weft::gradient([] __device__(auto v) { return v; }), x, x);
#elif defined(GRADIENT_BY_INTEGER)
  weft::map(weft::gpu{}, y, weft::gradient<1>(weft::multiplies{}), x, x, weft::index(0));
#elif defined(GRADIENT_OF_STRUCT)
  weft::map(weft::gpu{}, y, weft::gradient(both_signs{}), x, x);
#elif defined(COMPLEX_MAX)
  weft::reduce(weft::gpu{}, y, weft::max{}, {0}, weft::view<float2>{});
#elif defined(NO_RESULT)
  weft::map(weft::host{}, y, [](float) {}, x);
#endif
}
