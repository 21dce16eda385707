// The null distribution of a score: what it is when one set's samples are shuffled.
#pragma once

#include <cstdint>
#include <vector>

#include "core/base/matrix.hpp"
#include "core/base/parallel.hpp"

namespace svcca {

// The mean canonical correlation of two orthonormal bases, k × samples, for one shuffle a seed.
// Shuffling a set's samples shuffles its basis, so nothing is factored again.
std::vector<double> permuted_scores(ConstView<double> a, ConstView<double> b,
                                    const std::vector<std::uint64_t>& seeds, Job& job);

}  // namespace svcca
