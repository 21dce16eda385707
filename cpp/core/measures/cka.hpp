// Linear CKA (Kornblith, Norouzi, Lee and Hinton 2019): the cosine between two sets' kernels XXᵀ.
//
// With few samples, P is one column: the kernel's upper triangle, scaled to unit length. A pair is
// then a dot product. With many, P is the centred set, and ⟨XXᵀ, YYᵀ⟩ = ‖XᵀY‖².
//
// The debiased form uses the unbiased estimator of Song et al. 2012, which leaves out the kernels'
// diagonals. In terms of X it subtracts ⟨e(X), e(Y)⟩, for a vector e, kept in `extra`, that is made
// from the squared lengths r of the samples: with c = r − mean(r),
//
//   ⟨e(X), e(Y)⟩ = n / (n − 2) ⟨c(X), c(Y)⟩ + Σr(X) Σr(Y) / (n − 1)
#pragma once

#include "core/measures/measures.hpp"

namespace svcca {

Draft prepare_cka(const Input& input, const Recipe& recipe, const Job& job);
Draft prepare_debiased_cka(const Input& input, const Recipe& recipe, const Job& job);

std::optional<Scores> kernel_alignment(const Operand& a, const Operand& b, const Recipe& recipe,
                                       Workspace& work);

OperandHeader largest_cka(Index samples, Index features, const Recipe& recipe);

}  // namespace svcca
