// When a thread of the kernels for lists reads each input of a batch.
#pragma once

#include <cstdint>
#include <weft/engine/device/reading.cuh>
#include <weft/engine/plan/list_plan.hpp>

namespace weft::detail {

/// It loads when it is made, and `get(k, j)` then gives element j of vector k. `operand` is the input's word of
/// `list_arguments`. This primary template is for a view of rank 0.
template <class Source, class Batch>
class list_reader {
 public:
  template <class Tile>
  __device__ __forceinline__ list_reader(const Source& source, std::uint64_t operand, const Tile& /*tile*/,
                                         const Batch& /*vectors*/) {
    held_.repeat(held_.read_one(source, operand));
  }
  [[nodiscard]] __device__ __forceinline__ typename Source::value get(int /*k*/, int /*j*/) const {
    return held_.get(0);
  }

 private:
  input_vector<Source, 1> held_;
};

template <class T, class Batch>
class list_reader<constant<T>, Batch> {
 public:
  template <class Tile>
  __device__ __forceinline__ list_reader(const constant<T>& source, std::uint64_t /*operand*/, const Tile& /*tile*/,
                                         const Batch& /*vectors*/)
      : source_(source) {}
  [[nodiscard]] __device__ __forceinline__ T get(int /*k*/, int /*j*/) const { return source_.at(0); }

 private:
  const constant<T>& source_;
};

/// A list that is strided or misaligned is gathered, and leaves the others their wide loads.
template <class T, class Batch>
class list_reader<streamed<T>, Batch> {
 public:
  template <class Tile>
  __device__ __forceinline__ list_reader(const streamed<T>& /*source*/, std::uint64_t operand, const Tile& tile,
                                         const Batch& vectors) {
    const auto place_of = [&](int k) {
      return tile.template place_of<sizeof(T)>(static_cast<int>(operand), vectors, k);
    };
    if (Batch::dense && is_whole(place_of(0))) {  // Then all are, and no branch comes between their loads.
#pragma unroll
      for (int k = 0; k < Batch::depth; ++k) {
        if (vectors.has(k)) held_[k].load_whole({}, place_of(k).address);
      }
      return;
    }
#pragma unroll
    for (int k = 0; k < Batch::depth; ++k) {
      if (!vectors.has(k)) continue;
      const vector_place place = place_of(k);
      if (!Batch::dense && is_whole(place)) {
        held_[k].load_whole({}, place.address);
      } else {
        held_[k].gather({}, [&](int j) { return place.address + j * place.step; });
      }
    }
  }
  [[nodiscard]] __device__ __forceinline__ widened<T> get(int k, int j) const { return held_[k].get(j); }

 private:
  __device__ __forceinline__ static bool is_whole(const vector_place& place) {
    return place.is_whole<Batch::width, sizeof(T)>();
  }

  /// Left undefined, a vector that a short batch lacks would keep its registers throughout the kernel.
  input_vector<streamed<T>, Batch::width> held_[Batch::depth]{};
};

template <class Input, class Batch>
struct numbered_list_reader : list_reader<typename Input::source_type, Batch> {
  using list_reader<typename Input::source_type, Batch>::list_reader;
};

/// One for each input of an op. All of a thread's loads are in flight before it uses one.
template <class Batch, class... Inputs>
struct list_readers : numbered_list_reader<Inputs, Batch>... {
  template <class Tile>
  __device__ __forceinline__ list_readers([[maybe_unused]] const input_list<Inputs...>& inputs,
                                          [[maybe_unused]] const std::uint64_t* operands,
                                          [[maybe_unused]] const Tile& tile, [[maybe_unused]] const Batch& vectors)
      : numbered_list_reader<Inputs, Batch>(source_in<Inputs>(inputs), operands[Inputs::index], tile, vectors)... {}

  template <class Input>
  [[nodiscard]] __device__ __forceinline__ typename Input::value value_at(int k, int j) const {
    return static_cast<const numbered_list_reader<Input, Batch>&>(*this).get(k, j);
  }
};

}  // namespace weft::detail
