// What the compiled layer knows of each dtype.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <weft/dtype.hpp>

namespace weft::detail {

struct dtype_facts {
  const char* name;
  std::int64_t size;
};

/// In the order of `dtype`.
inline constexpr std::array<dtype_facts, 15> all_dtypes = {{{"float64", 8},
                                                            {"float32", 4},
                                                            {"float16", 2},
                                                            {"bfloat16", 2},
                                                            {"float8_e4m3", 1},
                                                            {"float8_e5m2", 1},
                                                            {"int8", 1},
                                                            {"int16", 2},
                                                            {"int32", 4},
                                                            {"int64", 8},
                                                            {"uint8", 1},
                                                            {"uint16", 2},
                                                            {"uint32", 4},
                                                            {"uint64", 8},
                                                            {"boolean", 1}}};

constexpr bool is_known(dtype type) { return static_cast<std::size_t>(type) < all_dtypes.size(); }

/// The type must be known.
constexpr std::int64_t size_of(dtype type) { return all_dtypes[static_cast<std::size_t>(type)].size; }

}  // namespace weft::detail
