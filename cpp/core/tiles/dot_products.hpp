// Many dot products among a few long vectors, in one pass over them.
//
// The vectors are taken in groups of four, and two groups give sixteen products for eight loads. A
// product's bits depend only on its own two vectors.
#pragma once

#include <array>
#include <cfloat>
#include <vector>

#include "core/base/matrix.hpp"

namespace svcca {

using IndexPair = std::array<Index, 2>;

// How products of floats are summed. Float32 is three times as fast, and needs a multiple of 16.
enum class Summing : std::uint8_t { kFloat64, kFloat32 };

// The error of a sum in float32 at worst, over the two vectors' lengths; see add_single_dots.
constexpr double kSingleDotRounding = (32 + 8 + 12) / 6.0 * FLT_EPSILON;

class DotProducts {
 public:
  explicit DotProducts(const std::vector<IndexPair>& pairs);

  // For each pair (i, j), the dot product of vectors[i] and vectors[j].
  template <class T>
  [[nodiscard]] std::vector<double> of(const std::vector<const T*>& vectors, Index length,
                                       Summing summing) const;

 private:
  std::vector<IndexPair> groups_;  // the pairs of groups that hold a wanted product
  std::vector<Index> places_;      // where each pair's product is among all those of the groups
};

}  // namespace svcca
