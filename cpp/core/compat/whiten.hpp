// The matrix whose SVD is google/svcca's CCA:
//
//   M = Wx C Wy,   Wx = (A + epsilon I)^(−1/2),   Wy = (B + epsilon I)^(−1/2)
//
// A, B and C are the covariances of two sets, each scaled so that its largest variance is 1, over
// the p and q neurons whose variance is then at least epsilon. Three routes lead there:
//
//   Cholesky     when only M's singular values are wanted; any whitening gives the same ones
//   eigenvectors when the Hermitian roots are wanted too
//   QR           when A or B is too ill-conditioned for those, which square the condition number
#pragma once

#include <vector>

#include "core/compat/neurons.hpp"

namespace svcca {

template <class T>
struct Whitened {
  struct Side {
    std::vector<T> means;
    Indices kept;    // empty if the set is constant
    Matrix<T> root;  // W, if it was asked for
  };
  Side x, y;
  Matrix<T> cross;  // M, p × q; empty if either side keeps nothing
};

// Without `with_roots`, cross is M only up to a rotation on each side.
template <class T>
Whitened<T> whiten(const Input& x, const Input& y, double epsilon, bool with_roots, const Job& job);

// The same from A + epsilon I, C and B + epsilon I as given, rounded to a spacing of `rounding`.
template <class T>
Whitened<T> whiten(ConstView<T> a, ConstView<T> c, ConstView<T> b, double rounding, const Job& job);

}  // namespace svcca
