#include "core/pairs/integer_tiles.hpp"

#include "core/base/parallel.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

QuantisedBlock some_columns(QuantisedBlock q, Index first, Index count) {
  return {q.words + first * q.pairs, q.steps + first, q.pairs, count};
}

}  // namespace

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
    thread_local Matrix<double> total;
    const bool many_runs = blocks > kRunOfBlocks && shape == Shape::kWhole;
    if (many_runs) fill(total.reshape(tile.rows, tile.cols), 0.0);
    for (Index block = 0; block < blocks; ++block) {
      const bool begins = many_runs ? block % kRunOfBlocks == 0 : block == 0;
      const Index next = std::min(block + 1, blocks - 1);
      kernels().integer_product(
          some_columns(a(block), row, tile.rows), some_columns(b(block), col, tile.cols),
          some_columns(a(next), row, tile.rows).words, shape == Shape::kUpper && row == col,
          !begins, tile.data, tile.stride);
      if (many_runs && ((block + 1) % kRunOfBlocks == 0 || block == next)) add(tile, total);
    }
    if (many_runs) copy(total, tile);
  });
}

}  // namespace svcca
