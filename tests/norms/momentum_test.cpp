// A momentum that the kernels read from memory.
#include <weft/sync_batch_norm.hpp>

#include "../../detail/norms/entries.hpp"
#include "../support/tensor.hpp"

using namespace testing;

TEST_ON_BOTH("a momentum in memory takes the place of the argument, alone and across ranks") {
  for (const bool in_stages : {false, true}) {
    const tensor<float> x(on, {2, 2}, {1, 10, 3, 14});  // The means are 2 and 12, and the unbiased variances 2 and 8.
    const tensor<float> y(on, weft::dims{2, 2});
    const tensor<float> running(on, {2, 2}, {6, 4, 6, 4});
    const tensor<float> saved(on, weft::dims{2, 2});
    const tensor<float> momentum(on, weft::dims{}, {0.25});
    const tensor<double> message(on, weft::dims{1, 3, 2});
    const weft::batch_norm_train_args args{.input = x.view(),
                                           .output = y.view(),
                                           .running_mean = running.view().select(0, 0),
                                           .running_var = running.view().select(0, 1),
                                           .save_mean = saved.view().select(0, 0),
                                           .save_invstd = saved.view().select(0, 1),
                                           .momentum = 0.9};
    const auto blend = [&](const weft::any_const_view& by) {
      if (!in_stages) return weft::detail::batch_norm_train_blending(on, args, by);
      weft::batch_norm_local_statistics(on, args, message.view().select(0, 0));
      weft::detail::batch_norm_merge_blending(on, args, message.view(), by);
    };
    check_error(weft::error_code::bad_shape, "momentum has shape (2)", [&] { blend(x.view().select(0, 0)); });
    check_error(weft::error_code::overlap, "momentum", [&] { blend(running.view().select(0, 0).select(0, 0)); });
    blend(momentum.view());
    check_near(running.read(), {5, 6, 5, 5}, 1e-6);
  }
}
