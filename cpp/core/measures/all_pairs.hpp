// The two parallel loops behind every matrix of scores: prepare each set once, then score pairs.
//
// An operand depends only on its set and the recipe, and a score only on its two operands. So the
// work can be cut up in any way, among threads, tiles or machines, without changing a bit.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/measures/measure.hpp"

namespace svcca {

// One operand for each input, which must be free of defects. Advances the job by one for each.
// If a measure is undefined for a set, the std::invalid_argument begins with that set's name.
std::vector<Pages> prepare_sets(const std::vector<Input>& inputs,
                                const std::vector<std::string>& names, const Recipe& recipe,
                                Job& job);

// Scores pairs of operands, and advances the job by one for each that it does not refuse.
//
//   pairs:  2 × count, indices into `operands`
//   scores: 2 × count, the first against the second and the second against the first; NaN where
//           fast operands are too coarse, and the pair must be done again with exact ones
StageClock score_pairs(const std::vector<Operand>& operands, ConstView<std::int64_t> pairs,
                       const Recipe& recipe, View<double> scores, Job& job);

}  // namespace svcca
