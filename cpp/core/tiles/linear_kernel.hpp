// A set in the kernel form of linear CKA, and the tiles of its kernel.
//
// The operand holds either the set, as linear_set.hpp stores it, or the finished tiles. Both give
// the same bits. The first takes less room unless the set is wide, and the second spares making the
// kernel again for each call that scores some of its pairs.
#pragma once

#include "core/tiles/linear_set.hpp"
#include "core/tiles/tile_grid.hpp"

namespace svcca {

// With an unbiased plan for the whole set, each tile is U-centred as it is made. If the plan is
// fast, x must then be centred on its mean.
Draft store_for_kernel(const Centred& x, const LinearPlan& plan, bool keeps_tiles, const Job& job);

// A TileSource for such operands. `next` is the one whose tile is likely to be wanted after this.
template <class T>
const T* linear_kernel_tile(const Operand& set, const Operand& next, const KernelTile& tile,
                            T* room, const Job& job);

// The most bytes that the operand takes, and one thread's work space for making it.
double linear_kernel_bytes(Index features, const LinearPlan& plan, bool keeps_tiles);
double linear_kernel_work_bytes(Index features, const LinearPlan& plan, bool keeps_tiles);

}  // namespace svcca
