// Dense decompositions in float64. Each class keeps its memory from one call to the next.
#pragma once

#include <cfloat>
#include <cmath>
#include <vector>

#include "core/base/symmetric_eigen.hpp"

namespace svcca {

// A = V diag(values) Vᴴ, values descending.
template <class T>
struct Eigenpairs {
  std::vector<double> values;
  Matrix<T> vectors;
};

// Every eigenpair of a real or complex Hermitian matrix of any scale, from its upper triangle.
template <class T>
Eigenpairs<T> hermitian_eigen(ConstView<T> a);

// A bound on every size that gesdd works out when it finds vectors.
Index gesdd_room(Index rows, Index cols);

// A = U diag(values) Vᴴ: by gesdd, or by the slower gesvd if that does not converge, or if its work
// space is beyond LAPACK's integers.
template <class T>
class BasicSvd {
 public:
  std::vector<double> values;
  Matrix<T> u, vt;

  // The thin SVD.
  void compute(ConstView<T> a, bool with_vectors) { run(a, with_vectors ? 'S' : 'N'); }

  // With U and V square.
  void compute_full(ConstView<T> a) { run(a, 'A'); }

 private:
  void run(ConstView<T> a, char job);

  Matrix<T> copy_, work_;
  Matrix<double> reals_;
  Matrix<lapack::Int> integers_;
};

using Svd = BasicSvd<double>;

// Singular values, descending. They come from the Gram matrix, at a third of the cost, unless many
// are too small for that. Each errs by up to about `tolerance` times the largest. Twice that has
// been seen, so a caller with a bound to keep must leave a margin.
std::vector<double> singular_values(ConstView<double> a, double tolerance);

// The share of the largest singular value or eigenvalue below which one is only rounding, for a
// matrix whose longer side is `size`.
inline double resolution(Index size) {
  return 4 * DBL_EPSILON * std::sqrt(static_cast<double>(size));
}

// One step of a streaming QR: replaces the upper triangle r by that of r stacked on `rows`, which
// is overwritten. Its last `triangular` rows are taken to be a triangle themselves.
template <class T>
void absorb_rows(View<T> r, View<T> rows, Index triangular = 0);

// Replaces b by Qᴴb, where a = QR by Householder reflections. a is overwritten.
template <class T>
void rotate_by_qr(View<T> a, View<T> b);

// The sign of each column's largest entry. Dividing by it makes a singular vector unique.
std::vector<double> leading_signs(ConstView<double> a);

}  // namespace svcca
