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

#include "core/measures/measure.hpp"

namespace svcca {

Measure cka_measure();
Measure debiased_cka_measure();

}  // namespace svcca
