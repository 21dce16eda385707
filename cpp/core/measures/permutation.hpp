// The null distribution of a score: what it is when one set's samples are shuffled.
#pragma once

#include <cstdint>
#include <vector>

#include "core/measures/measure.hpp"

namespace svcca {

// The score of two exact operands, for one shuffle a seed. Shuffling a set only rearranges its
// operand, so nothing is prepared again.
//
//   classes: each is size × groups, and holds the samples of groups that may change places, whole.
//            Together they hold every sample once.
std::vector<double> permuted_scores(const Operand& a, const Operand& b, const Recipe& recipe,
                                    const std::vector<ConstView<std::int64_t>>& classes,
                                    const std::vector<std::uint64_t>& seeds, Job& job);

}  // namespace svcca
