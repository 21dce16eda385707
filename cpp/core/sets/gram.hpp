// A centred set X reduced to its smaller side, m = min(samples, features), block by block.
#pragma once

#include "core/base/lapack.hpp"
#include "core/sets/centred.hpp"

namespace svcca {

// Calls use(block, op) on pieces of X such that Σ op(block) op(block)ᵀ is the Gram matrix
// XᵀX, or XXᵀ if `by_samples`.
template <class T, class Use>
void for_each_gram_term(const Centred& x, bool by_samples, const Job& job, Use use) {
  if (by_samples) {
    for_each_slab<T>(x, job, [&](Index, ConstView<T> slab) { use(slab, Op::kAdjoint); });
  } else {
    for_each_block<T>(x, job, [&](Index, ConstView<T> block) { use(block, Op::kPlain); });
  }
}

// The upper triangle of XᵀX, or of XXᵀ if `by_samples`; the rest is zero.
Matrix<double> gram(const Centred& x, bool by_samples, const Job& job);

// The upper triangular R with RᵀR = gram(x, x.input.wide()), by Householder QR, which unlike the
// Gram matrix does not square the condition number.
Matrix<double> triangular_factor(const Centred& x, const Job& job);

}  // namespace svcca
