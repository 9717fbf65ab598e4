// A 2-D array with padded rows, in either executor's memory, for the examples.
#pragma once

#include <cstdlib>
#include <cstring>
#include <weft/pitched.hpp>

#include "harness.hpp"

namespace example {

template <class T, class On>
class pitched_array {
 public:
  /// `elements` are row-major, with no padding.
  pitched_array(const On& on, std::int64_t rows, std::int64_t columns, const std::vector<T>& elements)
      : on_(on), rows_(static_cast<std::size_t>(rows)), row_bytes_(static_cast<std::size_t>(columns) * sizeof(T)) {
    void* data = nullptr;
    if constexpr (is_gpu<On>) {
      must(cudaMallocPitch(&data, &pitch_, row_bytes_, rows_));
      memory_.reset(data, cudaFree);
    } else {
      pitch_ = (row_bytes_ + 511) / 512 * 512;
      data = std::malloc(rows_ * pitch_);
      if (data == nullptr) throw std::bad_alloc();
      memory_.reset(data, std::free);
    }
    view_ = weft::from_pitched(static_cast<T*>(data), {rows, columns}, pitch_);
    copy_rows(data, pitch_, elements.data(), row_bytes_);
  }

  [[nodiscard]] weft::view<T> view() const { return view_; }

  [[nodiscard]] std::vector<T> elements() const {
    std::vector<T> result(static_cast<std::size_t>(view_.size()));
    copy_rows(result.data(), row_bytes_, view_.data(), pitch_);
    return result;
  }

 private:
  void copy_rows(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch) const {
    if constexpr (is_gpu<On>) {
      must(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, row_bytes_, rows_, cudaMemcpyDefault, on_.stream()));
      wait_for(on_);
    } else {
      for (std::size_t row = 0; row < rows_; ++row) {
        std::memcpy(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch,
                    row_bytes_);
      }
    }
  }

  On on_;
  std::size_t rows_;
  std::size_t row_bytes_;
  std::size_t pitch_ = 0;
  std::shared_ptr<void> memory_;
  weft::view<T> view_;
};

}  // namespace example
