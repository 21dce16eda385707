// Dense decompositions in float64. Each class keeps its memory from one call to the next.
#pragma once

#include <vector>

#include "core/lapack.hpp"

namespace svcca {

// A symmetric matrix reduced to tridiagonal form.
template <class T>
class Tridiagonal {
 public:
  std::vector<double> diagonal;
  std::vector<double> off_diagonal;  // its last entry is zero

  // Reads a's upper triangle. If tau is given, the reflectors are left in a and tau.
  void reduce(View<T> a, T* tau = nullptr);

 private:
  Matrix<T> work_;
};

// A = V diag(values) Vᵀ, values descending. Only the vectors asked for are formed.
class SymmetricEigen {
 public:
  // Reads a's upper triangle, whose norm must be within 1e±100. False if the iteration failed.
  [[nodiscard]] bool compute(ConstView<double> a);

  [[nodiscard]] const std::vector<double>& values() const { return reduced_.diagonal; }

  // Fills the columns of out with the leading eigenvectors.
  void leading_vectors(View<double> out);

 private:
  Tridiagonal<double> reduced_;
  Matrix<double> reflectors_, tau_, vectors_, work_;
  Matrix<lapack::Int> integers_;
};

// The thin SVD A = U diag(values) Vᵀ: by gesdd, or by the slower gesvd if that does not converge.
class Svd {
 public:
  std::vector<double> values;
  Matrix<double> u, vt;

  void compute(ConstView<double> a, bool with_vectors);

 private:
  Matrix<double> copy_, work_;
  Matrix<lapack::Int> integers_;
};

// The sign of each column's largest entry. Dividing by it makes a singular vector unique.
std::vector<double> leading_signs(ConstView<double> a);

}  // namespace svcca
