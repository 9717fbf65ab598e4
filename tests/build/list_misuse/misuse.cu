// Calls on lists that must not compile. Each test defines one of the macros, and expects its message.
#include <vector>
#include <weft/each.cuh>

void misuse([[maybe_unused]] const weft::view<float>& y, const std::vector<weft::view<float>>& views) {
  [[maybe_unused]] const auto list = weft::each(views);
#if defined(LIST_INTO_VIEW)
  weft::map(weft::gpu{}, y, weft::relu{}, list);
#elif defined(LIST_BESIDE_TOTAL)
  weft::map(weft::gpu{}, weft::outs(list, weft::reduce_into(y)), weft::relu{}, list);
#elif defined(LIST_BESIDE_INDEX)
  weft::map(weft::gpu{}, list, weft::plus{}, list, weft::index(0));
#elif defined(LIST_OF_ANY_VIEWS)
  weft::map(weft::gpu{}, list, weft::relu{}, weft::each(std::vector<weft::any_view>{y}));
#elif defined(LIST_ARGMAX)
  weft::reduce(weft::gpu{}, y, weft::argmax{}, weft::all_axes, list);
#elif defined(LIST_OF_RESULTS)
  weft::reduce(weft::gpu{}, list, weft::sum{}, weft::all_axes, list);
#endif
}
