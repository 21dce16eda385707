// Hermitian square roots, and their inverses, of positive semidefinite matrices.
#pragma once

#include "core/base/decompose.hpp"

namespace svcca {

// V diag(values^power) Vᴴ, leaving out the eigenvalues that are not positive.
template <class T>
Matrix<T> spectral_power(Eigenpairs<T> eigen, double power);

// a^(1/2), or the pseudo-inverse of that, from a's upper triangle. a's entries were rounded to a
// relative spacing of `epsilon`; the inverse leaves out the eigenvalues that are only rounding.
// Throws LinearAlgebraError if one is more negative than rounding can explain.
template <class T>
Matrix<T> hermitian_root(ConstView<T> a, bool inverse, double epsilon);

}  // namespace svcca
