// Calls of normalize that must not compile. Each test defines one of the macros, and expects its message.
#include <weft/normalize.cuh>

struct lacks_merge {
  WEFT_HOST_DEVICE static float identity() { return 0; }
  WEFT_HOST_DEVICE static float step(float s, float x) { return s + x; }
};

struct product_of_floats {
  WEFT_HOST_DEVICE float operator()(float a, float b) const { return a * b; }
};

struct standardize {
  WEFT_HOST_DEVICE float operator()(float mean, float variance, float x) const { return (x - mean) / sqrtf(variance); }
};

struct with_copy {
  struct result {
    float first, second;
  };
  WEFT_HOST_DEVICE result operator()(float value, auto... /*others*/) const { return {value, value}; }
};

struct returns_nothing {
  WEFT_HOST_DEVICE void operator()(auto... /*values*/) const {}
};

struct makes_owner {
  struct owner {
    float* value;
    WEFT_HOST_DEVICE ~owner() { delete value; }
  };
  WEFT_HOST_DEVICE owner operator()(float value) const { return {new float(value)}; }
};

void misuse([[maybe_unused]] const weft::view<float>& y, const weft::view<const float>& x) {
  [[maybe_unused]] const weft::gpu on;
  [[maybe_unused]] const auto mean_of_x = weft::summarize(weft::mean{}, {0}, x);
  [[maybe_unused]] const auto moments_of_x = weft::summarize(weft::moments{}, {0}, x);
  [[maybe_unused]] const auto last = weft::per_element(product_of_floats{});
#if defined(GROUP_OUTPUTS_WITHOUT_OUTS)
  weft::normalize(on, y, mean_of_x, weft::per_group(y, with_copy{}), last);
#elif defined(MOMENTS_AS_TWO_FOR_GROUP)
  weft::normalize(on, y, moments_of_x, weft::per_group(product_of_floats{}), last);
#elif defined(MOMENTS_AS_TWO_FOR_ELEMENT)
  weft::normalize(on, y, moments_of_x, weft::per_element(standardize{}));
#elif defined(ELEMENT_ARITY)
  weft::normalize(on, y, mean_of_x, weft::per_group(weft::relu{}), weft::per_element(weft::relu{}));
#elif defined(GROUP_DEVICE_LAMBDA)
  weft::normalize(on, y, mean_of_x, weft::per_group([] __device__(float v) { return v; }), last);
#elif defined(ELEMENT_DEVICE_LAMBDA)
  weft::normalize(on, y, mean_of_x, weft::per_element([] __device__(float m, float v) { return v - m; }));
#elif defined(GROUP_WITHOUT_RESULT)
  weft::normalize(on, y, mean_of_x, weft::per_group(returns_nothing{}), last);
#elif defined(GROUP_WITHOUT_MEMBERS)
  weft::normalize(on, y, mean_of_x, weft::per_group(weft::outs(y), weft::relu{}), last);
#elif defined(GROUP_WITHOUT_COEFFICIENTS)
  weft::normalize(on, y, mean_of_x, weft::per_group(weft::outs(y, y), with_copy{}), last);
#elif defined(CONST_GROUP_OUTPUT)
  weft::normalize(on, y, mean_of_x, weft::per_group(weft::outs(x), with_copy{}), last);
#elif defined(OWNING_COEFFICIENTS)
  weft::normalize(on, y, mean_of_x, weft::per_group(makes_owner{}), last);
#elif defined(ELEMENT_WITHOUT_RESULT)
  weft::normalize(on, y, mean_of_x, weft::per_element(returns_nothing{}));
#elif defined(ELEMENT_WITH_EXTRA_MEMBER)
  weft::normalize(on, y, mean_of_x, weft::per_element(with_copy{}));
#elif defined(ELEMENT_WITHOUT_MEMBERS)
  weft::normalize(on, weft::outs(y, weft::reduce_into(y)), mean_of_x, last);
#elif defined(ELEMENT_INPUT_OF_ANY_DTYPE)
  weft::normalize(on, y, mean_of_x, weft::per_element(standardize{}, weft::any_view{}));
#elif defined(STEPS_OUT_OF_ORDER)
  weft::normalize(on, y, last, mean_of_x);
#elif defined(BARE_FUNCTOR)
  weft::normalize(on, y, mean_of_x, weft::minus{});
#elif defined(SUMMARY_WITHOUT_MERGE)
  weft::normalize(on, y, weft::summarize(lacks_merge{}, {0}, x), last);
#elif defined(ADD_TO_IN_NORMALIZE)
  weft::normalize(on, weft::add_to(y), mean_of_x, last);
#endif
}
