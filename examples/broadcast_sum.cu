// a[i, j] += b[j], on the caller's stream, for more elements than 65535 blocks of 512 threads hold.
#include <weft/map.cuh>

#include "harness.hpp"

int main(int argc, char** argv) {
  return example::run("broadcast_sum", argc, argv, [](auto on) {
    constexpr std::int64_t rows = 5000;
    constexpr std::int64_t columns = 7000;
    static_assert(rows * columns > std::int64_t{65535} * 512);
    example::tensor a(on, {rows, columns}, [](std::int64_t i) { return i / columns; });
    const example::tensor b(on, {columns}, [](std::int64_t j) { return 1000 * j; });

    const auto add = [&] { weft::map(on, a.view(), weft::plus{}, a.view(), b.view()); };

    add();
    a.expect("a", 0, [](std::int64_t i) { return i / columns + 1000 * (i % columns); });
    example::measure(on, "a[i, j] += b[j], 5000 x 7000", 2 * a.bytes(), add);
  });
}
