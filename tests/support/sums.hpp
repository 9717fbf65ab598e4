// One compiled sum, for the tests of how weft shares a process, and what such code can do on this GPU.
#pragma once

#include <weft/executor.hpp>
#include <weft/view.hpp>

namespace testing {

void sum_all(const weft::gpu& on, const weft::view<float>& total, const weft::view<const float>& x);
void sum_all(const weft::host& on, const weft::view<float>& total, const weft::view<const float>& x);

/// Allocates in the current context, and sums 0 to 999, `rows` times over. Many rows need scratch memory.
double sum_to_999(std::int64_t rows = 1);

/// Both the GPU and the architecture that the tests were compiled for have them.
bool has_clusters();

}  // namespace testing
