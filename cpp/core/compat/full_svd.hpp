// A = U diag(values) Vᵀ with U and V square, by the steps of LAPACK's gesdd, which workers share.
//
//   A = Q B Pᵀ    Householder bidiagonalisation (Golub and Van Loan, section 5.4.8)
//   B = X Σ Yᵀ    divide and conquer, by bdsdc, while other workers form Q and P
//   U = Q X,  V = P Y
//
// The eigenvectors of AAᵀ would be cheaper, but their signs are not gesdd's. Scripts written for
// google/svcca see those signs, and its PWCCA depends on them.
#pragma once

#include "core/base/decompose.hpp"

namespace svcca {

// Whether full_svd takes those steps for this shape. Otherwise it calls gesdd, on one thread.
bool full_svd_is_shared(Index rows, Index cols);

Svd full_svd(ConstView<double> a);

}  // namespace svcca
