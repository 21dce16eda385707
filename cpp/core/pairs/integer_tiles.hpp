// C = AᵀB for two quantised matrices, a tile of C at a time, so that it stays in cache.
#pragma once

#include <functional>

#include "core/base/tiled_product.hpp"

namespace svcca {

// Gives each block of rows of a quantised matrix.
using QuantisedBlocks = std::function<QuantisedBlock(Index block)>;

// Blocks are summed in float32 in runs of this many, and the runs in float64.
constexpr Index kRunOfBlocks = 16;

// c has room for its rows padded to 16. Idle workers help, without changing a bit.
void multiply_quantised(const QuantisedBlocks& a, const QuantisedBlocks& b, Index blocks,
                        Shape shape, View<float> c);

}  // namespace svcca
