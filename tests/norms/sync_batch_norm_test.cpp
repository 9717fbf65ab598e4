// The stages of synchronized batch norm, with every rank in this process.
#include <cmath>
#include <weft/engine/values/transport.hpp>

#include "../support/graph.hpp"
#include "../support/split_batch.hpp"

using namespace testing;
using weft::dims;
using weft::error_code;

namespace {

/// Returns what was gathered.
template <class On>
values forward_on_all(const On& on, const std::vector<weft::batch_norm_train_args>& ranks) {
  const weft::batch_norm_train_args& first = ranks.at(0);
  const tensor<double> gathered(on, {ranks.size(), 3, first.input.extent(first.channel_axis)});
  for (std::int64_t rank = 0; rank < std::ssize(ranks); ++rank) {
    weft::batch_norm_local_statistics(on, ranks[rank], gathered.view().select(0, rank));
  }
  for (const auto& args : ranks) {
    weft::batch_norm_merge_statistics(on, args, gathered.view());
    weft::batch_norm_apply(on, args);
  }
  return gathered.read();
}

/// Returns the totals.
template <class On>
values backward_on_all(const On& on, const std::vector<weft::batch_norm_backward_args>& ranks) {
  const dims shape{3, ranks.at(0).input.extent(ranks[0].channel_axis)};
  values sums(size_of(shape));
  for (const auto& args : ranks) {
    const tensor<double> local(on, shape);
    weft::batch_norm_local_gradient_sums(on, args, local.view());
    const values own = local.read();
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += own[i];
  }
  const tensor<double> totals(on, shape, sums);
  for (const auto& args : ranks) weft::batch_norm_apply_gradient(on, args, totals.view());
  return totals.read();
}

template <class T, class On, class Place>
void check_step(const On& on, const split_batch& batch, const Place& place) {
  std::vector<rank_tensors<T>> ranks;
  std::vector<weft::batch_norm_train_args> forward;
  std::vector<weft::batch_norm_backward_args> backward;
  for (std::int64_t rank = 0; rank < batch.ranks(); ++rank) {
    forward.push_back(ranks.emplace_back(on, batch, rank, place).forward());
    backward.push_back(ranks.back().backward());
  }
  forward_on_all(on, forward);
  backward_on_all(on, backward);
  for (const rank_tensors<T>& one : ranks) {
    one.check();
    check_equal(one.invstd.read(), ranks[0].invstd.read());
    check_equal(one.running_mean.read(), ranks[0].running_mean.read());
  }
}

/// One channel, with no weight and no bias.
template <class On>
struct plain_rank {
  On on;
  values elements;
  dims shape{elements.size(), 1};
  tensor<float> x{on, shape, elements};
  tensor<float> y{on, shape};
  tensor<float> running_mean{on, {1}, {5}};
  tensor<float> running_var{on, {1}, {3}};
  tensor<float> mean{on, {1}};
  tensor<float> invstd{on, {1}};

  [[nodiscard]] weft::batch_norm_train_args args(double eps = 0) const {
    return {.input = x.view(),
            .output = y.view(),
            .running_mean = running_mean.view(),
            .running_var = running_var.view(),
            .save_mean = mean.view(),
            .save_invstd = invstd.view(),
            .momentum = 1,
            .eps = eps};
  }

  /// The gradient replaces `dy`.
  [[nodiscard]] weft::batch_norm_backward_args backward(const tensor<float>& dy) const {
    return {.grad_output = dy.view(),
            .input = x.view(),
            .save_mean = mean.view(),
            .save_invstd = invstd.view(),
            .grad_input = dy.view()};
  }
};

/// One rank of several, whose fellows' messages are known beforehand.
class known_fellows final : public weft::detail::transport {
 public:
  known_fellows(int rank, int ranks, const values& gathered, const values& totals)
      : place_{rank, ranks, 0},
        gathered_(weft::gpu{}, {gathered.size()}, gathered),
        totals_(weft::gpu{}, {totals.size()}, totals) {}

  const char* locate(weft::detail::rank_place& place) const override {
    place = place_;
    return nullptr;
  }

  const char* all_gather(const double* mine, double* all, std::size_t count, cudaStream_t stream) const override {
    CHECK(mine == all + place_.rank * count);
    for (int rank = 0; rank < place_.ranks; ++rank) {
      if (rank != place_.rank) copy(all + rank * count, gathered_.view().data() + rank * count, count, stream);
    }
    return ++collectives, failure;
  }

  const char* all_sum(double* sums, std::size_t count, cudaStream_t stream) const override {
    copy(sums, totals_.view().data(), count, stream);
    return ++collectives, failure;
  }

  mutable int collectives = 0;
  const char* failure = nullptr;

 private:
  static void copy(double* to, const double* from, std::size_t count, cudaStream_t stream) {
    REQUIRE_CUDA(cudaMemcpyAsync(to, from, count * sizeof(double), cudaMemcpyDeviceToDevice, stream));
  }

  weft::detail::rank_place place_;
  tensor<double> gathered_, totals_;
};

}  // namespace

TEST_ON_BOTH("a rank with no data gets the others' statistics") {
  const plain_rank<On> empty{on, {}};
  const plain_rank<On> full{on, {1, 3}};
  check_equal(forward_on_all(on, {empty.args(), full.args()}), {0, 0, 0, 2, 2, 2});
  for (const plain_rank<On>* rank : {&empty, &full}) {
    check_equal(rank->mean.read(), {2});
    check_equal(rank->invstd.read(), {1});
    check_equal(rank->running_mean.read(), {2});
    check_equal(rank->running_var.read(), {2});
  }
  check_equal(full.y.read(), {-1, 1});
}

TEST_ON_BOTH("uneven ranks, one of them with a single value, give the worked gradient") {
  const plain_rank<On> one{on, {1}};
  const plain_rank<On> three{on, {2, 3, 4}};
  forward_on_all(on, {one.args(), three.args()});
  const tensor<float> d_one(on, {1, 1}, {1});
  const tensor<float> d_three(on, {3, 1}, {0, 0, 0});
  check_near(backward_on_all(on, {one.backward(d_one), three.backward(d_three)}), {4, 1, -1.341641}, 1e-6);
  check_near(d_one.read(), {0.268328}, 1e-6);
  check_near(d_three.read(), {-0.357771, -0.089443, 0.178885}, 1e-6);
}

TEST_ON_BOTH("running statistics that the whole batch is too small for stay as they are") {
  const plain_rank<On> empty{on, {}};
  forward_on_all(on, {empty.args(0.25)});
  check_equal(empty.running_mean.read(), {5});
  check_equal(empty.running_var.read(), {3});
  const plain_rank<On> single{on, {7}};
  forward_on_all(on, {empty.args(0.25), single.args(0.25)});
  check_equal(single.running_mean.read(), {7});
  check_equal(single.running_var.read(), {3});
  check_equal(single.y.read(), {0});
}

TEST_ON_BOTH("split batches equal the joined one, in every fused form, dtype and layout") {
  generator random(51);
  const auto anywhere = [&](const dims& shape) {
    return size_of(shape) == 0 ? row_major(shape) : random_placement(random, shape);
  };
  for (int form = 0; form < 4; ++form) {
    INFO("form ", form);
    for (const split_batch& batch :
         {split_batch({3, 0, 9, 1}, 5, 1, form), split_batch({2, 5}, 24, 49, form), split_batch({4}, 3, 256, form)}) {
      check_step<__half>(on, batch, channels_last);
      check_step<__nv_bfloat16>(on, batch, row_major);
      check_step<float>(on, batch, anywhere);
      check_step<double>(on_tiny_grid(on), batch, anywhere);
    }
  }
}

TEST_ON_BOTH("the stages take long channels, many channels and many ranks") {
  for (const auto place : {row_major, channels_last}) {
    check_step<__half>(on, split_batch({9, 4}, 16, 3136, 3), place);
    check_step<float>(on, split_batch({2, 3}, 3, 40'001, 0), place);
  }
  check_step<float>(on, split_batch({7, 9}, 70'000, 1, 0), row_major);
  check_step<float>(on, split_batch(std::vector<std::int64_t>(130, 1), 8, 1, 1), row_major);
}

TEST_ON_BOTH("the channels may lie along any axis, and the vectors be narrow and strided") {
  const tensor<__half> x(on, {2, 2}, {1, 10, 3, 30});
  const tensor<__half> vectors(on, {2, 5}, {2, 0, 1, 77, 77, 3, 0, 1, 77, 77});
  const tensor<float> saved(on, {2, 2});
  const auto column = [&](std::int64_t place) { return vectors.view().select(1, place); };
  const auto channels_first = x.view().transpose(0, 1);
  forward_on_all(on, {{.input = channels_first,
                       .output = channels_first,
                       .weight = column(0),
                       .running_mean = column(1),
                       .running_var = column(2),
                       .save_mean = saved.view().select(1, 0),
                       .save_invstd = saved.view().select(1, 1),
                       .momentum = 0.5,
                       .eps = 0,
                       .channel_axis = -2}});
  check_equal(x.read(), {-2, -3, 2, 3});
  check_near(saved.read(), {2, 1, 20, 0.1}, 1e-7);
  const tensor<__half> original(on, {2, 2}, {1, 3, 10, 30});
  const tensor<__half> dy(on, {2, 2}, {1, 2, 4, 8});
  backward_on_all(on, {{.grad_output = dy.view(),
                        .input = original.view(),
                        .save_mean = saved.view().select(1, 0),
                        .save_invstd = saved.view().select(1, 1),
                        .grad_weight = column(3),
                        .grad_bias = column(4),
                        .channel_axis = 0}});
  check_equal(vectors.read(), {2, 1, 1.5, 1, 3, 3, 10, 100.5, 4, 12});
}

TEST_ON_BOTH("counts are exact past 2^24") {
  constexpr std::int64_t count = (1 << 24) + 1;
  const tensor<__half> one(on, {1, 1}, {1});
  const tensor<__half> y(on, row_major({count, 1}), std::vector<__half>(count), std::in_place);
  const tensor<float> saved(on, {2, 1}, {1, 1});
  const tensor<double> local(on, {3, 1});
  const weft::any_const_view ones = one.view().broadcast_to({count, 1});
  weft::batch_norm_local_statistics(on,
                                    {.input = ones,
                                     .output = y.view(),
                                     .save_mean = saved.view().select(0, 0),
                                     .save_invstd = saved.view().select(0, 1)},
                                    local.view());
  check_equal(local.read(), {count, 1, 0});
  weft::batch_norm_local_gradient_sums(on,
                                       {.grad_output = ones,
                                        .input = ones,
                                        .save_mean = saved.view().select(0, 0),
                                        .save_invstd = saved.view().select(0, 1)},
                                       local.view());
  CHECK(local.read()[0] == count);

  // 2^40 zeros and one value of 2^40 + 1 have mean 1, and an unbiased variance of 2^40 + 1.
  const double many = std::ldexp(1, 40);
  const tensor<double> gathered(on, {2, 3, 1}, {many, 0, 0, 1, many + 1, 0});
  const tensor<double> nothing(on, {0, 1});
  const tensor<double> statistics(on, {4, 1});
  const auto row = [&](std::int64_t place) { return statistics.view().select(0, place); };
  weft::batch_norm_merge_statistics(on,
                                    {.input = nothing.view(),
                                     .output = nothing.view(),
                                     .running_mean = row(0),
                                     .running_var = row(1),
                                     .save_mean = row(2),
                                     .save_invstd = row(3),
                                     .momentum = 1,
                                     .eps = 0},
                                    gathered.view());
  check_near(statistics.read(), {1, many + 1, 1, 1 / std::sqrt(many)}, 1e-15);
}

TEST_ON_BOTH("the merged variance keeps four digits at a large mean") {
  generator random(52);
  const plain_rank<On> low{on, random_normal(random, 3000, 1e4 - 1, 0.1)};
  const plain_rank<On> high{on, random_normal(random, 5000, 1e4 + 1, 0.1)};
  forward_on_all(on, {low.args(), high.args()});
  values all = low.x.read();
  for (const double value : high.x.read()) all.push_back(value);
  double mean = 0;
  double variance = 0;
  for (const double value : all) mean += value / 8000;
  for (const double value : all) variance += (value - mean) * (value - mean) / 7999;
  check_near(low.running_var.read(), {variance}, 1e-5);
}

TEST_ON_BOTH("a gradient that is not asked for is not written") {
  const split_batch batch({3}, 4, 6, 3);
  const rank_tensors<float> rank(on, batch, 0, row_major);
  forward_on_all(on, {rank.forward()});
  weft::batch_norm_backward_args args = rank.backward();
  args.grad_input = args.grad_weight = {};
  backward_on_all(on, {args});
  check_equal(rank.d_residual.read(), batch.passed);
  check_equal(rank.d_bias.read(), batch.sums(batch.passed, 0));
  check_equal(rank.dx.read(), filled(72, 77));
  check_equal(rank.d_weight.read(), filled(4, 77));
}

TEST_ON_BOTH("a stage refuses bad arguments, also those of a later stage, and writes nothing") {
  const split_batch batch({2}, 3, 4, 0);
  const rank_tensors<__half> rank(on, batch, 0, row_major);
  const tensor<double> message(on, {2, 3, 3});
  const weft::view<double> local = message.view().select(0, 0);
  const auto forward_with = [&](auto change) {
    return [&, change] {
      weft::batch_norm_train_args args = rank.forward();
      change(args);
      weft::batch_norm_local_statistics(on, args, local);
    };
  };
  const auto backward_with = [&](auto change) {
    return [&, change] {
      weft::batch_norm_backward_args args = rank.backward();
      change(args);
      weft::batch_norm_local_gradient_sums(on, args, local);
    };
  };
  const tensor<__half> narrow(on, {3});
  check_error(error_code::missing_argument, "batch_norm_local_statistics: output is absent",
              forward_with([](auto& args) { args.output = {}; }));
  check_error(error_code::missing_argument, "save_mean is absent",
              forward_with([](auto& args) { args.save_mean = args.save_invstd = {}; }));
  check_error(error_code::bad_dtype, "save_invstd has dtype float16, but across ranks",
              forward_with([&](auto& args) { args.save_invstd = narrow.view(); }));
  check_error(error_code::overlap, "overlaps weight",
              forward_with([&](auto& args) { args.save_mean = rank.weight.view(); }));
  check_error(error_code::overlap, "overlaps weight",
              backward_with([&](auto& args) { args.grad_weight = rank.weight.view(); }));
  check_error(error_code::invalid_argument, "training is false",
              backward_with([](auto& args) { args.training = false; }));
  check_error(error_code::bad_shape, "local has shape (2, 3), not (3, 3)",
              [&] { weft::batch_norm_local_statistics(on, rank.forward(), local.slice(0, 0, 2)); });
  check_error(error_code::bad_shape, "gathered has shape (3, 3), not (1, 3, 3)",
              [&] { weft::batch_norm_merge_statistics(on, rank.forward(), local); });
  check_error(error_code::bad_shape, "0 ranks",
              [&] { weft::batch_norm_merge_statistics(on, rank.forward(), message.view().slice(0, 0, 0)); });
  check_error(error_code::bad_shape, "totals has strides (1, 3), but must be row-major",
              [&] { weft::batch_norm_apply_gradient(on, rank.backward(), local.transpose(0, 1)); });
  check_error(error_code::missing_argument, "local with shape (3, 3) has a null pointer",
              [&] { weft::batch_norm_local_gradient_sums(on, rank.backward(), {nullptr, {3, 3}}); });
  check_equal(message.read(), filled(18, 77));
  check_equal(rank.running_var.read(), filled(3, 1));
  check_equal(rank.d_weight.read(), filled(3, 77));
  check_equal(rank.dx.read(), filled(24, 77));
}

GPU_TEST("a whole step makes one collective each way, within the stated scratch memory, and can be captured") {
  const split_batch batch({5, 0, 8}, 16, 784, 3);
  const own_stream stream;
  for (const auto place : {row_major, channels_last}) {
    std::vector<rank_tensors<float>> all;
    all.reserve(3);
    for (std::int64_t rank = 0; rank < 3; ++rank) all.emplace_back(weft::gpu{}, batch, rank, place);
    const values gathered = forward_on_all(weft::gpu{}, {all[0].forward(), all[1].forward(), all[2].forward()});
    const values totals = backward_on_all(weft::gpu{}, {all[0].backward(), all[1].backward(), all[2].backward()});
    for (int rank = 0; rank < 3; ++rank) {
      const known_fellows link(rank, 3, gathered, totals);
      const rank_tensors<float> pooled(weft::gpu{}, batch, rank, place);
      run_across(weft::gpu{stream.get()}, link, pooled.forward());
      run_across(weft::gpu{stream.get()}, link, pooled.backward());
      pooled.check();
      CHECK(link.collectives == 2);

      const rank_tensors<float> own(weft::gpu{}, batch, rank, place);
      const std::size_t forward_bytes = weft::sync_batch_norm_train_scratch_bytes(weft::gpu{}, own.forward(), 3);
      const std::size_t backward_bytes = weft::sync_batch_norm_backward_scratch_bytes(weft::gpu{}, own.backward());
      const tensor<std::uint8_t> first(weft::gpu{}, {forward_bytes + 1});
      const tensor<std::uint8_t> second(weft::gpu{}, {backward_bytes + 1});
      const weft::gpu on{stream.get()};
      check_error(error_code::scratch_too_small, "scratch has",
                  [&] { run_across(on.with_scratch(first.view().data(), forward_bytes - 1), link, own.forward()); });
      CHECK(link.collectives == 2);
      const captured step(stream.get(), [&] {
        run_across(on.with_scratch(first.view().data() + 1, forward_bytes), link, own.forward());
        run_across(on.with_scratch(second.view().data() + 1, backward_bytes), link, own.backward());
      });
      step.replay();
      own.check();
      CHECK(first.read()[0] == 77);
      CHECK(second.read()[0] == 77);
    }
  }
}

GPU_TEST("a failed collective is reported, and leaves the running statistics") {
  const plain_rank<weft::gpu> rank{{}, {1, 3}};
  known_fellows link(0, 1, {2, 2, 2}, {2, 0, 0});
  link.failure = "a peer is gone";
  check_error(error_code::cuda_failure, "the all-gather failed: a peer is gone",
              [&] { run_across(rank.on, link, rank.args()); });
  check_equal(rank.running_mean.read(), {5});
  check_equal(rank.y.read(), {77, 77});
}
