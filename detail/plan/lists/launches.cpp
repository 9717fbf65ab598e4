// Packs the members into directories, a launch for each, and sizes the grids.
#include <algorithm>
#include <bit>
#include <utility>

#include "../../checks/shapes.hpp"
#include "../reduce/splits.hpp"
#include "plan.hpp"

namespace weft::detail {
namespace {

static_assert(max_work_bits + layout_bits <= 64, "a record's first word must hold the number of any element");

/// A block has no load in flight while it finds its next member, so an SM needs more of them than for one view.
constexpr std::int64_t list_splits_per_sm = 6;

class directory_builder {
 public:
  directory_builder(const list_problem& work, const list_kernels& kernels)
      : work_(work),
        kernels_(kernels),
        record_words_(1 + work.distinct.size()),
        tile_shift_(std::countr_zero(static_cast<unsigned>(kernels.threads * kernels.width * kernels.depth))) {
    records_.reserve(std::min(work.members * record_words_, static_cast<std::size_t>(kernels.long_words)));
  }

  std::vector<list_launch> build() && {
    for (std::size_t k = 0; k < work_.members; ++k) {
      const std::int64_t size = elements_in(work_.shape_of(k));
      if (size == 0) continue;
      add(k, size, is_dense_member(work_, k) ? std::vector<std::uint64_t>{} : layout_words(work_, k, kernels_.width));
    }
    if (members_ > 0) close();
    return std::move(launches_);
  }

 private:
  static std::size_t shortcut_words(std::size_t members) {
    return (std::min<std::size_t>(members, tuning::max_shortcuts) + 1) / 2;
  }

  void add(std::size_t member, std::int64_t size, const std::vector<std::uint64_t>& own_layout) {
    const std::size_t words =
        layouts_.size() + own_layout.size() + records_.size() + record_words_ + shortcut_words(members_ + 1);
    if (words > static_cast<std::size_t>(kernels_.long_words) || (tiles_ << tile_shift_) + size > std::int64_t{1}
                                                                                                      << max_work_bits)
      close();
    const std::int64_t last = (tiles_ << tile_shift_) + size - 1;
    records_.push_back(static_cast<std::uint64_t>(last) << layout_bits |
                       (own_layout.empty() ? 0 : layouts_.size() + 1));
    for (const std::size_t place : work_.distinct)
      records_.push_back(reinterpret_cast<std::uint64_t>(work_.lists[place][member].data));
    layouts_.insert(layouts_.end(), own_layout.begin(), own_layout.end());
    tiles_ = (last >> tile_shift_) + 1;
    ++members_;
  }

  void close() {
    list_launch& made = launches_.emplace_back();
    const std::size_t shortcuts = layouts_.size() + records_.size();
    const auto element_bytes = static_cast<std::uint64_t>(work_.whole.operands[work_.distinct[0]].element_size);
    made.members = members_;
    made.plan = {.tiles = tiles_,
                 .lists = static_cast<int>(work_.distinct.size()),
                 .records = static_cast<int>(layouts_.size()),
                 .shortcuts = static_cast<int>(shortcuts),
                 .element_shift = std::countr_zero(element_bytes)};
    made.directory.resize(shortcuts + shortcut_words(members_));
    std::ranges::copy(records_, std::ranges::copy(layouts_, made.directory.begin()).out);
    made.plan.stretch_shift = fill_shortcuts(std::span(made.directory).subspan(shortcuts));
    layouts_.clear();
    records_.clear();
    members_ = 0;
    tiles_ = 0;
  }

  /// Returns the logarithm of the tiles in a stretch.
  [[nodiscard]] int fill_shortcuts(std::span<std::uint64_t> words) const {
    int shift = 0;
    while ((tiles_ - 1) >> shift >= 2 * std::ssize(words)) ++shift;
    std::uint64_t record = 0;
    const auto record_of = [&](std::int64_t tile) {
      while (static_cast<std::int64_t>(records_[record * record_words_] >> layout_bits) >> tile_shift_ < tile) ++record;
      return record;
    };
    for (std::int64_t stretch = 0; stretch << shift < tiles_; ++stretch) {
      const std::uint64_t low = record_of(stretch << shift);
      const std::uint64_t high = record_of(std::min((stretch + 1) << shift, tiles_) - 1);
      words[static_cast<std::size_t>(stretch / 2)] |= (low | high << 16) << (stretch % 2 * 32);
    }
    return shift;
  }

  const list_problem& work_;
  const list_kernels& kernels_;
  std::size_t record_words_;
  int tile_shift_;
  std::vector<list_launch> launches_;

  // These describe the launch that is being filled.
  std::vector<std::uint64_t> layouts_;
  std::vector<std::uint64_t> records_;
  std::size_t members_ = 0;
  std::int64_t tiles_ = 0;
};

}  // namespace

std::vector<list_launch> plan_list_map(const list_problem& work, const list_kernels& kernels,
                                       const device_facts& device) {
  std::vector<list_launch> launches = directory_builder(work, kernels).build();
  for (list_launch& one : launches)
    one.launch = grid_for(one.plan.tiles * kernels.threads, kernels.threads, device.grid);
  return launches;
}

std::vector<list_launch> plan_list_reduce(const list_problem& work, const list_kernels& kernels,
                                          const device_facts& device, group_plan& totals) {
  std::vector<list_launch> launches = directory_builder(work, kernels).build();
  if (launches.empty()) launches.emplace_back();  // It stores the result over nothing.
  const std::int64_t resident = resident_blocks(device, kernels.threads, kernels.registers, 0, list_splits_per_sm);
  std::int64_t partials = 0;
  for (list_launch& one : launches) {
    const std::int64_t waves = ceil_div(one.plan.tiles, resident * tuning::max_batches_per_split);
    const std::int64_t splits = std::max<std::int64_t>(std::min(one.plan.tiles, waves * resident), 1);
    one.splits = {splits, std::exchange(partials, partials + splits)};
    one.launch = grid_for(splits * kernels.threads, kernels.threads, device.grid);
  }
  totals.groups = space_of({});
  totals.count = work.elements;
  plan_partials(totals, partials, kernels.state_bytes, device);
  return launches;
}

}  // namespace weft::detail
