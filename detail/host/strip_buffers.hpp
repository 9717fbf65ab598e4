// Gives a host loop each strip in the format that it wants.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>
#include <weft/engine/plan/calls.hpp>

#include "../support/short_list.hpp"
#include "../support/tuning.hpp"

namespace weft::detail {

using strip_list = short_list<strip, max_operands + 1>;

/// Elements that are not adjacent, are wanted as floats, or are not to be stored, pass through a buffer.
class strip_buffers {
 public:
  /// Strips will have `most` elements, or fewer if the buffers would be too large.
  strip_buffers(std::span<const operand> operands, const strip_format* formats, int most);

  [[nodiscard]] int length() const { return length_; }

  /// From the strips in memory to those for the loop, with the inputs ready to read.
  const strip* open(const strip_list& in_memory, int count);

  /// Sends the outputs home.
  void close(const strip_list& in_memory, int count) const;

 private:
  struct buffer {
    std::byte* data;
    std::uint64_t first;  ///< of the strip that it holds, which a broadcast input asks for again and again
    int count;
  };

  bool lay_out();

  std::span<const operand> operands_;
  const strip_format* formats_;
  int length_;
  short_list<buffer, max_operands + 1> buffers_;
  strip_list given_;
  std::vector<std::vector<std::byte>> discarded_;
  std::byte memory_[tuning::host_buffer_bytes];
};

}  // namespace weft::detail
