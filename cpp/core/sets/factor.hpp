// The truncated SVD of a centred set, X ≈ U Σ Vᵀ, found on its smaller side.
//
// The eigenvectors of the Gram matrix serve when they are provably good enough: a basis from them
// errs by about 4 ε / r, where r is the smallest kept eigenvalue over the largest. Otherwise the
// set is reduced by QR, and the triangle goes to an SVD. A few eigenvectors of a large Gram matrix
// are found without forming it (block_krylov.hpp).
#pragma once

#include <functional>
#include <vector>

#include "core/sets/centred.hpp"
#include "core/sets/deflation.hpp"

namespace svcca {

// Keep `rank` directions if it is positive, or else the fewest whose squared singular values reach
// `variance` of the total.
struct Truncation {
  double variance = 1;
  Index rank = 0;

  // How many of these descending eigenvalues to keep; never more than `limit`.
  [[nodiscard]] Index count(const std::vector<double>& eigenvalues, Index limit) const;
  [[nodiscard]] bool keeps_all(Index limit) const {
    return rank > 0 ? rank >= limit : variance >= 1;
  }
};

template <class T>
struct FactorsIn {
  Centred x;                   // scaled as it was factored
  std::vector<double> values;  // the k kept singular values
  Matrix<T> vectors;           // V, features × k; or U, samples × k, if the input is wide
  Matrix<double> polish;       // if not empty, U = X V Σ⁻¹ polish⁻¹, with polish upper triangular
  bool standardised = false;   // the features were scaled apart: only U's span is that of the set
  bool by_krylov = false;      // no Gram matrix was formed
  Deflation deflation = {};    // if not empty, it holds the first columns of U; X′ gives the rest

  [[nodiscard]] Index rank() const { return static_cast<Index>(values.size()); }
};

using Factors = FactorsIn<double>;

// The most directions that a centred set can have.
Index rank_limit(const Centred& x);

// Factors x so that a score from the basis is good to `tolerance`. When nothing is truncated, the
// features are first standardised, and the directions under the noise floor are dropped.
Factors factor(Centred x, Truncation truncation, double tolerance, const Job& job);

// Factors x as it is scaled, keeping every direction that float64 can resolve.
Factors factor_whole(Centred x, double tolerance, const Job& job);

// Receives the basis from sample `first` on, as k × some samples, with columns padded by zeros. It
// may be called on several threads at once.
template <class T>
using BasisSink = std::function<void(Index first, ConstView<T> block)>;

// Forms Uᵀ in blocks of a multiple of 256 samples, at most `at_once` at a time.
template <class T>
void stream_basis(const FactorsIn<T>& factors, const Job& job, const BasisSink<T>& sink,
                  int at_once = std::numeric_limits<int>::max());

}  // namespace svcca
