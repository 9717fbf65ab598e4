// The middle step of a normalize: from a group's result to its coefficients and its own outputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/engine/erase.hpp>
#include <weft/engine/results.hpp>

namespace weft::detail {

/// Slots as one value.
template <class... Slots>
struct slot_list : Slots... {};

template <class... Inputs>
auto slots_of(const Inputs&... inputs) {
  return with_slots([]<class... Slots>(const Slots&... slots) { return slot_list<Slots...>{slots...}; }, inputs...);
}

template <class Slot, class List>
WEFT_HOST_DEVICE const Slot& slot_in(const List& list) {
  return list;
}

template <class T>
WEFT_HOST_DEVICE widened<T> read_one(streamed<T> /*source*/, std::uint64_t address) {
  return widen(element_at<T>(address));
}

template <class T>
WEFT_HOST_DEVICE widened<T> read_one(cached<T> /*source*/, std::uint64_t address) {
  return widen(element_at<T>(address));
}

WEFT_HOST_DEVICE inline std::int64_t read_one(counted /*source*/, std::uint64_t address) {
  return static_cast<std::int64_t>(address);
}

template <class T>
WEFT_HOST_DEVICE T read_one(const constant<T>& source, std::uint64_t /*address*/) {
  return source.held;
}

template <indirect Source>
WEFT_HOST_DEVICE typename Source::value read_one(const Source& source, std::uint64_t address) {
  return source.at(address);
}

/// The group functor where the caller gives none.
struct result_as_it_is {
  template <class Result>
  WEFT_HOST_DEVICE Result operator()(const Result& result) const {
    return result;
  }
};

template <class G, class Outputs, class Inputs>
struct group_step;

/// It reads all of a group's inputs before it writes, since an output may be one of them.
template <class G, class... Outputs, class... Inputs>
struct group_step<G, outputs<Outputs...>, slot_list<Inputs...>> {
  static constexpr int output_count = sizeof...(Outputs);
  static constexpr int operand_count = output_count + sizeof...(Inputs);

  G functor;
  slot_list<Inputs...> inputs;
  dtype types[output_count + 1]{};  ///< of the `converting` outputs, which are absent at address 0

  /// `addresses` has the outputs and then the inputs.
  template <class Result>
  WEFT_HOST_DEVICE auto operator()(const Result& result, const std::uint64_t* addresses) const {
    return finish(result, read(addresses), addresses, true);
  }

  template <class Slot>
  struct held {
    typename Slot::value value;
  };
  struct values : held<Inputs>... {};

  WEFT_HOST_DEVICE values read([[maybe_unused]] const std::uint64_t* addresses) const {
    return {{read_one(slot_in<Inputs>(inputs).source, addresses[output_count + Inputs::index])}...};
  }

  /// Several blocks may finish a group, of which one `stores`.
  template <class Result>
  WEFT_HOST_DEVICE auto finish(const Result& result, [[maybe_unused]] const values& given,
                               [[maybe_unused]] const std::uint64_t* addresses, [[maybe_unused]] bool stores) const {
    const auto all = functor(result, static_cast<const held<Inputs>&>(given).value...);
    if constexpr (output_count == 0) {
      return all;
    } else {
      static_assert(std::is_class_v<decltype(all)>,
                    "weft::normalize: the group functor must return an aggregate, with the coefficients and then a "
                    "member for each group output");
      if (stores) store_all(all, addresses, std::make_integer_sequence<int, output_count>{});
      return member<0, output_count + 1>(all);
    }
  }

 private:
  template <class All, int... Places>
  WEFT_HOST_DEVICE void store_all(const All& all, const std::uint64_t* addresses,
                                  std::integer_sequence<int, Places...> /*places*/) const {
    (store_one<Outputs, Places>(all, addresses[Places]), ...);
  }

  template <class Output, int Place, class All>
  WEFT_HOST_DEVICE void store_one(const All& all, std::uint64_t address) const {
    if constexpr (std::is_same_v<Output, converting<stored<Output>>>) {
      // Stores under a condition each, since a whole team may be waiting while one thread takes branches.
      const dtype type = types[Place];
      if (address != 0 && type == dtype::float16) store_as<__half, Place>(all, address);
      if (address != 0 && type == dtype::bfloat16) store_as<__nv_bfloat16, Place>(all, address);
      if (address != 0 && type == dtype_of<stored<Output>>) store_as<Output, Place>(all, address);
    } else {
      store_as<Output, Place>(all, address);
    }
  }

  template <class Output, int Place, class All>
  WEFT_HOST_DEVICE static void store_as(const All& all, std::uint64_t address) {
    output_slot<Output, Place + 1, output_count + 1>::store(all, element_at<stored<Output>>(address));
  }
};

}  // namespace weft::detail
