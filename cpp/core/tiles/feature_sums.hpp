// The inner product of two linear kernels from their sets' features: ⟨XXᵀ, YYᵀ⟩ = ‖XᵀY‖².
//
// XᵀY is made a tile at a time. With parts, it is the sum of one product Mₚ for each part, so a
// subset has ‖Σ Mₚ‖² = Σ Σ ⟨Mₚ, M_q⟩ over its own parts.
#pragma once

#include <vector>

#include "core/base/parallel.hpp"
#include "core/pairs/operand.hpp"
#include "core/tiles/parts.hpp"

namespace svcca {

// ‖XᵀY‖² for each subset. If a and b are one object, only half of the tiles are made, and the
// diagonal of XᵀX is added to `diagonal`, unless that is null.
std::vector<double> sum_feature_products(const Operand& a, const Operand& b,
                                         const PartLayout& layout, const Job& job,
                                         double* diagonal = nullptr);

// The work space of one thread, in bytes.
double feature_sum_bytes(Index samples, Index features, Index parts);

}  // namespace svcca
