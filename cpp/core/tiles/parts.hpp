// Samples cut into consecutive parts, and the subsets of those parts that are to be scored.
//
// A sum over pairs of samples is kept apart for each pair of parts. Any union of parts then has its
// own sum without another product, which is how error bars score many halves in one pass. An
// ordinary score is the case of one part and one subset.
#pragma once

#include <cstdint>
#include <vector>

#include "core/sets/input.hpp"

namespace svcca {

constexpr Index kMostParts = 64;
constexpr Index kMostSubsets = 48;

// What a caller asks for. Both are empty for an ordinary score.
struct Parts {
  std::vector<Index> sizes;            // in samples
  std::vector<std::uint64_t> subsets;  // bit p is set if part p belongs

  [[nodiscard]] bool whole() const { return sizes.empty(); }
};

// Where the parts lie in an operand. Each is padded with zero samples to a multiple of some unit,
// so that no panel or block of the operand holds samples of two parts.
class PartLayout {
 public:
  struct Part {
    Range samples;  // of the set
    Range places;   // of the operand
  };

  // Throws std::invalid_argument unless the parts add up to the set's samples.
  PartLayout(const Parts& given, Index set_samples, Index unit);

  std::vector<Part> parts;
  std::vector<std::uint64_t> subsets;
  Index samples;
  Index places = 0;

  [[nodiscard]] Index part_count() const { return static_cast<Index>(parts.size()); }
  [[nodiscard]] Index subset_count() const { return static_cast<Index>(subsets.size()); }
  [[nodiscard]] bool holds(Index subset, Index part) const {
    return (subsets[subset] >> static_cast<std::uint64_t>(part) & 1U) != 0;
  }
  [[nodiscard]] Index samples_in(Index subset) const;

  // The samples at some places of one part. They come first, and any other places are padding.
  [[nodiscard]] Range samples_at(Range some_places) const;
};

}  // namespace svcca
