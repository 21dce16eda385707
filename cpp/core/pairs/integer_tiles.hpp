// C = AᵀB for two quantised matrices, a tile of C at a time, so that it stays in cache.
#pragma once

#include <functional>

#include "core/base/tiled_product.hpp"

namespace svcca {

// Gives each block of rows of a quantised matrix.
using QuantisedBlocks = std::function<QuantisedBlock(Index block)>;

// Blocks are summed in float32 in runs of this many, and the runs in float64.
constexpr Index kRunOfBlocks = 16;

// Some columns of a block, from a multiple of 16 on.
inline QuantisedBlock some_columns(QuantisedBlock q, Index first, Index count) {
  return {q.words + first * q.pairs, q.steps + first, q.pairs, count};
}

// The value that one entry of a block stands for.
inline double quantised_entry(QuantisedBlock q, Index row, Index column) {
  const Index at = (column / kPanel * q.pairs + row / 2) * kPanel + column % kPanel;
  const auto word = static_cast<std::uint32_t>(q.words[at]);
  return static_cast<std::int16_t>(row % 2 == 0 ? word : word >> 16U) * double{q.steps[column]};
}

// One tile, on this thread. It has room for its rows padded to 16. If `upcoming` is not null,
// it is the first block of the a that comes next, and is fetched meanwhile.
void multiply_quantised_tile(const QuantisedBlocks& a, const QuantisedBlocks& b, Index blocks,
                             Shape shape, View<float> tile, const std::int32_t* upcoming = nullptr);

// c has room for its rows padded to 16. Idle workers help, without changing a bit.
void multiply_quantised(const QuantisedBlocks& a, const QuantisedBlocks& b, Index blocks,
                        Shape shape, View<float> c);

}  // namespace svcca
