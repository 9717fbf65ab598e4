// Synchronized batch norm between real processes, on the host executor. Start it with mpiexec.
#define DOCTEST_CONFIG_IMPLEMENT
#include <mpi.h>

#include <cstdio>

#include "../support/split_batch.hpp"

using namespace testing;

namespace {

int own_rank = 0;
int ranks = 0;

template <class T>
void step(const rank_tensors<T>& own) {
  const weft::host on;
  const std::int64_t channels = own.batch.channels;
  const int count = static_cast<int>(3 * channels);
  values local(count);
  values gathered(local.size() * ranks);

  weft::batch_norm_local_statistics(on, own.forward(), {local.data(), {3, channels}});
  MPI_Allgather(local.data(), count, MPI_DOUBLE, gathered.data(), count, MPI_DOUBLE, MPI_COMM_WORLD);
  weft::batch_norm_merge_statistics(on, own.forward(), {gathered.data(), {ranks, 3, channels}});
  weft::batch_norm_apply(on, own.forward());

  weft::batch_norm_local_gradient_sums(on, own.backward(), {local.data(), {3, channels}});
  MPI_Allreduce(MPI_IN_PLACE, local.data(), count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  weft::batch_norm_apply_gradient(on, own.backward(), {local.data(), {3, channels}});
}

values summed_over_ranks(values own) {
  MPI_Allreduce(MPI_IN_PLACE, own.data(), static_cast<int>(own.size()), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return own;
}

values of_first_rank(values own) {
  MPI_Bcast(own.data(), static_cast<int>(own.size()), MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return own;
}

/// Against fp64 loops, and against the ordinary batch norm on the joined batch.
template <class T>
void check_step(const split_batch& batch) {
  // The ranks need not agree on a layout.
  const rank_tensors<T> own(weft::host{}, batch, own_rank, own_rank % 2 == 0 ? row_major : channels_last);
  step(own);
  own.check();
  check_equal(own.invstd.read(), of_first_rank(own.invstd.read()));
  check_equal(own.running_mean.read(), of_first_rank(own.running_mean.read()));

  split_batch whole = batch;
  whole.samples = {std::ssize(batch.x) / (batch.channels * batch.inner)};
  const rank_tensors<T> joined(weft::host{}, whole, 0, row_major);
  weft::batch_norm_train(weft::host{}, joined.forward());
  weft::batch_norm_backward(weft::host{}, joined.backward());
  check_near(own.y.read(), batch.part(joined.y.read(), own_rank), own.coarse);
  check_near(own.dx.read(), batch.part(joined.dx.read(), own_rank), own.coarse);
  check_near(own.running_var.read(), joined.running_var.read(), own.fine);
  check_near(summed_over_ranks(own.d_weight.read()), joined.d_weight.read(), own.fine);
  check_near(summed_over_ranks(own.d_bias.read()), joined.d_bias.read(), own.fine);
}

void check_forms(std::int64_t (*samples_of)(int rank), std::int64_t length) {
  std::vector<std::int64_t> samples(ranks);
  for (int rank = 0; rank < ranks; ++rank) samples[rank] = samples_of(rank);
  for (int form = 0; form < 4; ++form) {
    INFO("form ", form);
    const split_batch batch(samples, 6, length, form);
    check_step<__half>(batch);
    check_step<__nv_bfloat16>(batch);
    check_step<float>(batch);
    check_step<double>(batch);
  }
}

}  // namespace

TEST_CASE("even ranks equal one rank on the joined batch") {
  check_forms([](int) -> std::int64_t { return 4; }, 49);
}
TEST_CASE("uneven ranks do") {
  check_forms([](int rank) -> std::int64_t { return 1 + 5 * rank; }, 30);
}
TEST_CASE("ranks may be empty, the first too") {
  check_forms([](int rank) -> std::int64_t { return rank % 2 == 0 ? 0 : 3; }, 10);
}
TEST_CASE("a rank may hold one value per channel") {
  check_forms([](int rank) -> std::int64_t { return rank == 1 ? 6 : 1; }, 1);
}

/// Its first argument is the number of processes, since a launcher from another MPI starts each as a world of one.
int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc < 2 || std::to_string(ranks) != argv[1]) {
    (void)std::fprintf(stderr, "the world has %d processes, which must be the first argument\n", ranks);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  doctest::Context context(argc, argv);
  context.setOption("abort-after", 1);
  // A rank that has failed leaves its case, and the others would wait for it.
  if (context.run() != 0) MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_Finalize();
}
