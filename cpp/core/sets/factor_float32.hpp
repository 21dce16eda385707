// The truncated SVD from float32 products: the fast path's way to a basis.
//
// Any directions that dwarf the rest are first taken out in float64 (deflation.hpp). A few
// directions of a large remainder then come from block Lanczos (block_krylov.hpp). If more are
// wanted, or if that gives up, they come from the remainder's whole Gram matrix.
//
// Only the products are in float32; their sum and the eigensolver are in float64. The rounding E of
// the Gram matrix G can do three kinds of harm, and each is measured:
//
//   the rank changes       if the cumulative variance is within E's share of the threshold;
//   the subspace turns     kept direction i takes in dropped direction j by Eᵢⱼ / (λᵢ − λⱼ);
//   the basis is skewed    column i has squared length 1 + Eᵢᵢ / λᵢ, which its user can see.
#pragma once

#include <optional>

#include "core/sets/factor.hpp"

namespace svcca {

struct RoughFactors {
  FactorsIn<float> factors;
  double turn = 0;  // the estimated angle between the kept subspace and the true one
};

// Empty if the kept rank might differ from float64's, or if nothing is to be truncated.
std::optional<RoughFactors> factor_in_float32(Centred x, Truncation truncation, const Job& job);

}  // namespace svcca
