// The tutorial's inputs, and its results by plain fp64 loops.
#pragma once

#include <cuda_bf16.h>

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

/// The rows repeat, so that the loops need visit only one period, however many rows there are.
struct reference {
  static constexpr std::int64_t length = 4096;
  static constexpr std::int64_t period = 61;  // A prime, so that no block or warp takes whole periods.
  static constexpr float eps = 1e-3F;         // Large enough to show in the results.

  std::vector<__nv_bfloat16> x, dy, weight;
  std::vector<double> silu_y, silu_dx, silu_dweight = std::vector<double>(length);
  std::vector<double> invstd, norm_y, norm_dx, norm_dweight = std::vector<double>(length);

  explicit reference(std::int64_t rows) {
    std::mt19937 random(1);
    const auto draw = [&](std::vector<__nv_bfloat16>& to, float low, float high) {
      std::uniform_real_distribution<float> values(low, high);
      for (std::int64_t i = 0; i < length; ++i) to.emplace_back(values(random));
    };
    draw(weight, 0.5F, 1.5F);
    for (std::int64_t row = 0; row < period; ++row) {
      const float reach = 1 + static_cast<float>(row) / 20;
      draw(x, -reach, reach);
      draw(dy, -1, 1);
      const std::int64_t repeats = (rows - row + period - 1) / period;
      add_silu(row * length, static_cast<double>(repeats));
      add_norm(row * length, static_cast<double>(repeats));
    }
  }

 private:
  static double at(const std::vector<__nv_bfloat16>& values, std::int64_t i) { return static_cast<float>(values[i]); }

  void add_silu(std::int64_t first, double repeats) {
    for (std::int64_t j = 0; j < length; ++j) {
      const double value = at(x, first + j);
      const double sigmoid = 1 / (1 + std::exp(-value));
      silu_y.push_back(at(weight, j) * value * sigmoid);
      silu_dx.push_back(at(dy, first + j) * at(weight, j) * sigmoid * (1 + value * (1 - sigmoid)));
      silu_dweight[j] += repeats * at(dy, first + j) * value * sigmoid;
    }
  }

  void add_norm(std::int64_t first, double repeats) {
    double squares = 0;
    for (std::int64_t j = 0; j < length; ++j) squares += at(x, first + j) * at(x, first + j);
    const double rms = std::sqrt(squares / length + eps);
    invstd.push_back(1 / rms);

    double projection = 0;
    for (std::int64_t j = 0; j < length; ++j) projection += at(dy, first + j) * at(weight, j) * at(x, first + j) / rms;
    for (std::int64_t j = 0; j < length; ++j) {
      const double normalized = at(x, first + j) / rms;
      norm_y.push_back(normalized * at(weight, j));
      norm_dx.push_back((at(dy, first + j) * at(weight, j) - normalized * projection / length) / rms);
      norm_dweight[j] += repeats * at(dy, first + j) * normalized;
    }
  }
};
