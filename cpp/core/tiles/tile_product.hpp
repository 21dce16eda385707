// One tile of inner products between two runs of vectors, whatever the storage of their sets.
//
// The vectors are samples in the kernel form, which sums over features, and features in the feature
// form, which sums over samples. A tile's bits depend only on its vectors.
#pragma once

#include <cfloat>
#include <stdexcept>

#include "core/base/parallel.hpp"
#include "core/pairs/integer_tiles.hpp"
#include "core/pairs/operand.hpp"
#include "core/sets/input.hpp"

namespace svcca {

// The longest side of a tile. With one block of each factor, it fits the second-level cache.
constexpr Index kTileSide = 6 * kTriple;

// The relative error of a float32 entry at worst, which is when all its terms are alike and round
// the same way: N ε / 6 for each level of N terms. Integers are summed exactly within a block.
constexpr double kIntegerTileRounding = (kRunOfBlocks / 6.0 + 2) * FLT_EPSILON;
constexpr double kFloatTileRounding = (Packed<float>::kRun + 16) / 6.0 * FLT_EPSILON;

inline double tile_rounding(const Operand& p) {
  return p.storage == Storage::kInt16 ? kIntegerTileRounding : kFloatTileRounding;
}

// Products in T take operands in float64 if T is double, and any others if it is float.
template <class T>
void require_storage_for(const Operand& p) {
  if ((p.storage == Storage::kFloat64) != std::is_same_v<T, double>) {
    throw std::invalid_argument("a prepared set has another recipe");
  }
}

// The work space of one thread, in bytes.
double tile_product_bytes(Index vectors, Index depth);

// The memory of a tile. Its columns are padded to 16 entries, and follow one another.
template <class T>
View<T> tile_at(T* memory, Index rows, Index cols) {
  return {memory, rows, cols, padded(rows)};
}

// All of these set out's padding to zero. On the diagonal, where the two runs are the same, only
// the upper triangle is specified.

// Of the samples of x, which is features × samples.
template <class T>
void multiply_samples(ConstView<T> x, Range rows, Range cols, View<T> out, const Job& job);

// Of all the samples of a with all those of b.
void multiply_samples(ConstView<float> a, ConstView<float> b, View<float> out, const Job& job);

// Of the samples of an operand. If it is in integers, its `columns` are the samples. `next` is
// the operand whose tile is likely to be wanted after this one.
template <class T>
void multiply_samples(const Operand& x, const Operand& next, Range rows, Range cols, View<T> out,
                      const Job& job);

// Of some features of a with some of b, over some samples, which begin at a block.
template <class T>
void multiply_features(const Operand& a, Range rows, const Operand& b, Range cols, Range samples,
                       View<T> out, const Job& job);

template <class T>
void clear_under_diagonal(View<T> tile) {
  for (Index j = 0; j < tile.cols; ++j) std::fill(tile.col(j) + j + 1, tile.col(j + 1), T{});
}

// Clears a diagonal tile under its diagonal, and divides that by √2. Twice the dot product of two
// symmetric matrices' upper tiles is then the inner product of the whole matrices.
template <class T>
void fold_diagonal(View<T> tile) {
  constexpr double kRootHalf = 0.70710678118654752440;
  clear_under_diagonal(tile);
  for (Index j = 0; j < tile.cols; ++j) tile(j, j) = static_cast<T>(tile(j, j) * kRootHalf);
}

}  // namespace svcca
