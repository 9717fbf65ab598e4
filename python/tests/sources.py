"""The C++ that the tests of `elementwise` share. Each new source, set of dtypes or set of gradients costs a build."""

SWIGLU = """// A "gated" unit \\o/ with a façade of comments: T old(T a) {
template <class T>
T swiglu(T a, T b) { return a / (1 + exp(-a)) * b; }"""

# Constants, a helper, functions of a float and an integer, and parameters that are not T.
MIXED = """
constexpr float weights[] = {0.5F, 0.25F};

template <class T> static T series(const T& x) {
  T total = 0;
  for (int i = 0; i < 2; ++i) total += weights[i] * pow(x, i + 2);
  return total;
}

template <class T> T mixed(T x, T power, bool keep, std::int64_t step) {
  return keep ? series(x) + pow(x, power) + max(x, 0) * (step % 10) : 0;
}
"""

MEAN = "template <class T> T mean(T a, T b) { return (a + b) / 2; }"
