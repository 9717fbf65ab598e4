// Batch norm against fp64 loops, in every dtype, for random shapes, layouts and sets of arguments.
#include <cmath>
#include <weft/batch_norm.hpp>

#include "../support/tensor.hpp"

using namespace testing;
using weft::dims;

namespace {

constexpr double eps = 1e-3;
constexpr double momentum = 0.3;

template <class T>
constexpr double tolerance = std::is_same_v<T, double>   ? 1e-10
                             : std::is_same_v<T, float>  ? 2e-4
                             : std::is_same_v<T, __half> ? 1e-3
                                                         : 5e-3;

/// The definitions, on row-major values.
class reference {
 public:
  reference(const dims& shape, std::int64_t axis)
      : channels_(shape[axis]), size_(size_of(shape)), stride_(row_major(shape).strides[axis]) {}

  [[nodiscard]] double count() const { return static_cast<double>(size_) / static_cast<double>(channels_); }

  [[nodiscard]] values per_element(const std::function<double(std::int64_t i, std::int64_t c)>& f) const {
    values result(size_);
    for (std::int64_t i = 0; i < size_; ++i) result[i] = f(i, i / stride_ % channels_);
    return result;
  }

  [[nodiscard]] values per_channel(const std::function<double(std::int64_t c)>& f) const {
    values result(channels_);
    for (std::int64_t c = 0; c < channels_; ++c) result[c] = f(c);
    return result;
  }

  [[nodiscard]] values sums(const std::function<double(std::int64_t i, std::int64_t c)>& f) const {
    values result(channels_);
    const values terms = per_element(f);
    for (std::int64_t i = 0; i < size_; ++i) result[i / stride_ % channels_] += terms[i];
    return result;
  }

 private:
  std::int64_t channels_;
  std::int64_t size_;
  std::int64_t stride_;
};

/// Runs `call(executor)` with the caller's scratch memory, of exactly the stated size, in some rounds.
template <class Args, class Call>
void run(const weft::gpu& on, generator& random, std::size_t (*measure)(const weft::gpu&, const Args&),
         const Args& args, const Call& call) {
  const auto bytes = static_cast<std::int64_t>(measure(on, args));
  const tensor<std::uint8_t> scratch(on, placement{{bytes}, {1}, 1, bytes + 1}, filled(bytes, 255));
  const std::int64_t kind = pick(random, 0, 2);
  call(kind == 0 ? on.with_scratch(scratch.view().data(), bytes) : kind == 1 ? on_tiny_grid(on) : on, args);
  (void)scratch.read();
}

template <class Args, class Call>
void run(const weft::host& on, generator& /*random*/, std::size_t (* /*measure*/)(const weft::gpu&, const Args&),
         const Args& args, const Call& call) {
  call(on, args);
}

/// `T` is the data's type and `V` the per-channel vectors'.
template <class T, class V, class On>
class trial {
 public:
  trial(const On& on, generator& random, const placement& place, std::int64_t axis)
      : on_(on),
        random_(random),
        place_(place),
        axis_(axis),
        loops_(place.shape, axis),
        x_(on, place, random_normal(random, size_of(place.shape), 3, 2)),
        weight_(vector(0.5)),
        bias_(vector(-1)) {}

  void check_train() {
    const tensor<T> y = data();
    const tensor<V> running_mean = vector(0);
    const tensor<V> running_var = vector(1);
    const tensor<V> save_mean = vector(0);
    const tensor<V> save_invstd = vector(0);
    const values old_mean = running_mean.read();
    const values old_var = running_var.read();
    run(on_, random_, weft::batch_norm_train_scratch_bytes,
        {.input = x_.view(),
         .output = y.view(),
         .weight = weight_.view(),
         .bias = bias_.view(),
         .running_mean = running_mean.view(),
         .running_var = running_var.view(),
         .save_mean = save_mean.view(),
         .save_invstd = save_invstd.view(),
         .momentum = momentum,
         .eps = eps,
         .channel_axis = axis_},
        [](const auto& on, const auto& args) { weft::batch_norm_train(on, args); });

    const values x = x_.read();
    const double n = loops_.count();
    const values mean = loops_.sums([&](auto i, auto) { return x[i] / n; });
    const values var = loops_.sums([&](auto i, auto c) { return (x[i] - mean[c]) * (x[i] - mean[c]) / n; });
    check_near(y.read(), normalized(mean, var), tolerance<T>);
    check_near(save_mean.read(), mean, tolerance<V>);
    check_near(save_invstd.read(), inverse_deviations(var), tolerance<V>);
    check_near(running_mean.read(),
               loops_.per_channel([&](auto c) { return std::lerp(old_mean[c], mean[c], momentum); }), tolerance<V>);
    check_near(running_var.read(),
               loops_.per_channel([&](auto c) { return std::lerp(old_var[c], var[c] * n / (n - 1), momentum); }),
               tolerance<V>);
  }

  void check_eval() {
    const tensor<T> y = data();
    const tensor<V> mean = vector(2);
    const tensor<V> var = vector(3);
    run(on_, random_, weft::batch_norm_eval_scratch_bytes,
        {.input = x_.view(),
         .output = y.view(),
         .weight = weight_.view(),
         .bias = bias_.view(),
         .running_mean = mean.view(),
         .running_var = var.view(),
         .eps = eps,
         .channel_axis = axis_ - place_.shape.size()},
        [](const auto& on, const auto& args) { weft::batch_norm_eval(on, args); });
    check_near(y.read(), normalized(mean.read(), var.read()), tolerance<T>);
  }

  /// The bits of `wanted` choose dx, dw and db.
  void check_backward(bool training, std::int64_t wanted) {
    const tensor<T> grad_output = data();
    const tensor<T> dx = data();
    const tensor<V> center = vector(2.5);
    const tensor<V> spread = vector(0.25);
    const tensor<V> dw = vector(0);
    const tensor<V> db = vector(0);
    const auto given = [](bool present, const weft::any_view& view) { return present ? view : weft::any_view{}; };
    run(on_, random_, weft::batch_norm_backward_scratch_bytes,
        {.grad_output = grad_output.view(),
         .input = x_.view(),
         .weight = weight_.view(),
         .running_mean = given(!training, center.view()),
         .running_var = given(!training, spread.view()),
         .save_mean = given(training, center.view()),
         .save_invstd = given(training, spread.view()),
         .grad_input = given((wanted & 1) != 0, dx.view()),
         .grad_weight = given((wanted & 2) != 0, dw.view()),
         .grad_bias = given((wanted & 4) != 0, db.view()),
         .training = training,
         .eps = eps,
         .channel_axis = axis_},
        [](const auto& on, const auto& args) { weft::batch_norm_backward(on, args); });

    const values x = x_.read();
    const values dy = grad_output.read();
    const values w = weight_.read();
    const values mean = center.read();
    const values invstd = training ? spread.read() : inverse_deviations(spread.read());
    const values unit = loops_.per_element([&](auto i, auto c) { return (x[i] - mean[c]) * invstd[c]; });
    const values sum = loops_.sums([&](auto i, auto) { return dy[i]; });
    const values dot = loops_.sums([&](auto i, auto) { return dy[i] * unit[i]; });
    const values expected = loops_.per_element([&](auto i, auto c) {
      return (dy[i] - (training ? (sum[c] + unit[i] * dot[c]) / loops_.count() : 0)) * w[c] * invstd[c];
    });
    if ((wanted & 1) != 0) check_near(dx.read(), expected, tolerance<T>);
    if ((wanted & 2) != 0) check_near(dw.read(), dot, tolerance<V>);
    if ((wanted & 4) != 0) check_near(db.read(), sum, tolerance<V>);
  }

 private:
  tensor<T> data() {
    const placement place = pick(random_, 0, 2) == 0 ? random_placement(random_, place_.shape) : place_;
    return {on_, place, random_normal(random_, size_of(place_.shape), 0.25)};
  }

  /// Values from `least` to `least` + 1.
  tensor<V> vector(double least) {
    return {on_, random_placement(random_, {place_.shape[axis_]}),
            loops_.per_channel([&](auto) { return least + static_cast<double>(pick(random_, 0, 16)) / 16; })};
  }

  [[nodiscard]] values inverse_deviations(const values& var) const {
    return loops_.per_channel([&](auto c) { return 1 / std::sqrt(var[c] + eps); });
  }

  [[nodiscard]] values normalized(const values& mean, const values& var) const {
    const values x = x_.read();
    const values w = weight_.read();
    const values b = bias_.read();
    return loops_.per_element([&](auto i, auto c) { return (x[i] - mean[c]) / std::sqrt(var[c] + eps) * w[c] + b[c]; });
  }

  On on_;
  generator& random_;
  placement place_;
  std::int64_t axis_;
  reference loops_;
  tensor<T> x_;
  tensor<V> weight_;
  tensor<V> bias_;
};

template <class T, class V, class On>
void check_layouts(const On& on, std::uint64_t seed) {
  generator random(seed);
  std::vector<std::pair<placement, std::int64_t>> cases;
  for (const dims& shape : {dims{80, 24, 7, 7}, {16, 3, 40, 40}, {5, 64, 8, 8}, {4100, 16}, {2, 3, 4096}}) {
    cases.emplace_back(row_major(shape), 1);
    cases.emplace_back(channels_last(shape), 1);
  }
  while (cases.size() < 28) {
    const dims shape = random_shape(random, 2, 20'000);
    const std::int64_t axis = pick(random, 0, shape.size() - 1);
    if (size_of(shape) > shape[axis]) cases.emplace_back(random_placement(random, shape), axis);
  }
  std::int64_t round = 0;
  for (const auto& one : cases) {
    INFO(shown(one.first.shape), shown(one.first.strides), " with channels on axis ", one.second, ", seed ", seed);
    trial<T, V, On> all(on, random, one.first, one.second);
    all.check_train();
    all.check_eval();
    all.check_backward(true, 7);
    all.check_backward(round % 2 == 0, round / 2 % 8);
    ++round;
  }
}

}  // namespace

TEST_ON_BOTH("fp16 batch norm matches fp64 loops") {
  check_layouts<__half, float>(on, 16);
  check_layouts<__half, __half>(on, 17);
}

TEST_ON_BOTH("bf16 batch norm matches fp64 loops") {
  check_layouts<__nv_bfloat16, float>(on, 18);
  check_layouts<__nv_bfloat16, __nv_bfloat16>(on, 19);
}

TEST_ON_BOTH("fp32 batch norm matches fp64 loops") { check_layouts<float, float>(on, 20); }

TEST_ON_BOTH("fp64 batch norm matches fp64 loops") { check_layouts<double, double>(on, 21); }
