#include "core/pairs/integer_tiles.hpp"

#include "core/base/parallel.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {

void multiply_quantised_tile(const QuantisedBlocks& a, const QuantisedBlocks& b, Index blocks,
                             Shape shape, View<float> tile, const std::int32_t* upcoming) {
  const bool upper = shape == Shape::kUpper;
  const bool many_runs = blocks > kRunOfBlocks;
  thread_local Matrix<double> total;
  if (many_runs) fill(total.reshape(tile.rows, tile.cols), 0.0);
  if (many_runs && upper) fill(tile, 0.F);
  for (Index block = 0; block < blocks; ++block) {
    const bool begins_run = block % kRunOfBlocks == 0;
    const bool is_last = block + 1 == blocks;
    const std::int32_t* next = is_last ? upcoming : a(block + 1).words;
    kernels().integer_product(a(block), b(block), next != nullptr ? next : a(block).words, upper,
                              !begins_run, tile.data, tile.stride);
    if (many_runs && ((block + 1) % kRunOfBlocks == 0 || is_last)) add(tile, total);
  }
  if (many_runs) copy(total, tile);
}

void multiply_quantised(const QuantisedBlocks& a, const QuantisedBlocks& b, Index blocks,
                        Shape shape, View<float> c) {
  const Index most = tile_side(c.rows, c.cols, 8 * kTriple);
  const Index height = even_side(c.rows, most);
  const Index width = even_side(c.cols, most);
  const Index down = ceil_div(c.rows, height);
  share(down * ceil_div(c.cols, width), [&](Index item, int) {
    const Index row = item % down * height;
    const Index col = item / down * width;
    if (shape == Shape::kUpper && row > col) return;
    const View<float> tile = c.row_range(row, std::min(height, c.rows - row))
                                 .columns(col, std::min(width, c.cols - col));
    multiply_quantised_tile([&](Index block) { return some_columns(a(block), row, tile.rows); },
                            [&](Index block) { return some_columns(b(block), col, tile.cols); },
                            blocks, row == col ? shape : Shape::kWhole, tile);
  });
}

}  // namespace svcca
