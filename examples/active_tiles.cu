// A kernel of your own, which updates only the listed tiles of a pitched field. The list is longer than 65535, and a
// second field is allocated after kernels have run: views are plain arguments, so nothing is declared up front.
#include <weft/launch.hpp>

#include "pitched_array.hpp"

constexpr std::int64_t tile_side = 16;
constexpr std::int64_t tile_cells = tile_side * tile_side;

/// Item i is cell i % tile_cells of the tile at position i / tile_cells in the list.
WEFT_HOST_DEVICE void update_cell(const weft::view<float>& field, const weft::view<const int>& tiles, std::int64_t i) {
  const std::int64_t tile = tiles(i / tile_cells);
  const std::int64_t tiles_across = (field.extent(1) + tile_side - 1) / tile_side;
  const std::int64_t row = tile / tiles_across * tile_side + i % tile_cells / tile_side;
  const std::int64_t column = tile % tiles_across * tile_side + i % tile_side;
  if (row < field.extent(0) && column < field.extent(1)) field(row, column) += static_cast<float>(1 + row + 2 * column);
}

__global__ void update_kernel(weft::view<float> field, weft::view<const int> tiles) {
  for (const std::int64_t i : weft::grid_stride(tiles.extent(0) * tile_cells)) update_cell(field, tiles, i);
}

void update(const weft::gpu& on, const weft::view<float>& field, const weft::view<const int>& tiles) {
  const weft::launch_config config = weft::grid_for(tiles.extent(0) * tile_cells, tile_cells);  // a block for each tile
  update_kernel<<<config.grid, config.block, 0, on.stream()>>>(field, tiles);
  example::must(cudaGetLastError());
}

void update(const weft::host& /*on*/, const weft::view<float>& field, const weft::view<const int>& tiles) {
  for (std::int64_t i = 0; i < tiles.extent(0) * tile_cells; ++i) update_cell(field, tiles, i);
}

// Neither extent is a multiple of the tile's, so the last tiles hang over the edges.
constexpr int rows = 4001;
constexpr int columns = 6007;
constexpr int tile_rows = 251;
constexpr int tile_columns = 376;

bool is_active(std::int64_t tile_row, std::int64_t tile_column) { return (tile_row + tile_column) % 4 != 0; }

std::vector<int> list_active_tiles() {
  std::vector<int> list;
  for (int tile = 0; tile < tile_rows * tile_columns; ++tile) {
    if (is_active(tile / tile_columns, tile % tile_columns)) list.push_back(tile);
  }
  if (list.size() <= 65535) throw std::runtime_error("the list is too short to show anything");
  return list;
}

/// Throws unless the active tiles have been updated `updates` times, and all other cells still hold `start`.
void expect(const std::vector<float>& cells, float start, int updates) {
  for (int i = 0; i < rows * columns; ++i) {
    const int row = i / columns;
    const int column = i % columns;
    const int added = is_active(row / tile_side, column / tile_side) ? updates * (1 + row + 2 * column) : 0;
    if (cells[i] == start + static_cast<float>(added)) continue;
    throw std::runtime_error("cell (" + std::to_string(row) + ", " + std::to_string(column) + ") is wrong");
  }
}

int main(int argc, char** argv) {
  return example::run("active_tiles", argc, argv, [](auto on) {
    const std::vector<int> active = list_active_tiles();
    const example::pitched_array list(on, 1, std::ssize(active), active);
    const weft::view<const int> tiles = list.view().select(0, 0);

    const example::pitched_array first(on, rows, columns, std::vector(std::size_t{rows} * columns, 0.5F));
    update(on, first.view(), tiles);
    expect(first.elements(), 0.5F, 1);

    const example::pitched_array second(on, rows, columns, std::vector(std::size_t{rows} * columns, -3.0F));
    update(on, second.view(), tiles);
    update(on, first.view(), tiles);
    expect(second.elements(), -3.0F, 1);
    expect(first.elements(), 0.5F, 2);

    const std::string name = std::to_string(active.size()) + " tiles of 16 x 16 in 4001 x 6007";
    const double bytes = 2.0 * sizeof(float) * tile_cells * static_cast<double>(active.size());
    example::measure(on, name.c_str(), bytes, [&] { update(on, second.view(), tiles); });
  });
}
