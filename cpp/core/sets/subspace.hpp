// A set's kept subspace in full, in the units of its input: what the functions of one pair use.
#pragma once

#include "core/sets/factor.hpp"

namespace svcca {

struct Subspace {
  Matrix<double> basis;       // k × samples, with orthonormal rows
  Matrix<double> weights;     // features × k: basisᵀ = (X − mean) weights
  std::vector<double> mean;   // features
  Matrix<double> components;  // features × k, with orthonormal columns
  std::vector<double> singular_values, variance_ratios;  // k
};

// With `principal` false, only the first three members are filled, and the basis may be any one of
// the right span. That is all a CCA needs.
Subspace truncated_svd(const Input& input, Truncation truncation, bool principal, const Job& job);

// The basis of factored x, k × samples.
void write_basis(const Factors& factors, View<double> basis, const Job& job);

// XᵀU, features × k: each centred feature's projection on each vector of a basis, k × samples.
Matrix<double> loadings(const Centred& x, ConstView<double> basis, const Job& job);

}  // namespace svcca
