#include "core/cca.hpp"

#include <cmath>
#include <utility>

#include "core/decompose.hpp"

namespace svcca {
namespace {

// From the eigenvalues of MMᵀ, which is several times faster than an SVD. A singular value σ then
// errs by about ε / σ, so the result is empty unless all of them are well above zero.
std::vector<double> singular_values_by_gram(ConstView<double> m) {
  static const lapack::Routine<double> sterf("sterf");
  constexpr double kSmallestSquare = 1e-8;
  const Index order = std::min(m.rows, m.cols);
  const Matrix<double> gram(order, order);
  multiply_by_adjoint<double>(m, m.rows == order ? Op::kPlain : Op::kAdjoint, gram);
  Tridiagonal<double> reduced;
  reduced.reduce(gram);
  std::vector<double> values = std::move(reduced.diagonal);
  const int status = sterf.info(order, values.data(), reduced.off_diagonal.data());
  if (status != 0 || !(values.front() > kSmallestSquare)) return {};
  std::reverse(values.begin(), values.end());
  for (double& value : values) value = std::sqrt(value);
  return values;
}

}  // namespace

std::vector<double> canonical_correlations(ConstView<double> cross) {
  std::vector<double> values = singular_values_by_gram(cross);
  if (values.empty()) {
    Svd svd;
    svd.compute(cross, false);
    values = std::move(svd.values);
  }
  for (double& value : values) value = std::clamp(value, 0.0, 1.0);
  return values;
}

CanonicalWeights canonical_weights(ConstView<double> cross, ConstView<double> x_weights,
                                   ConstView<double> y_weights) {
  Svd svd;
  svd.compute(cross, true);
  CanonicalWeights out{product<double>(x_weights, Op::kPlain, svd.u, Op::kPlain),
                       product<double>(y_weights, Op::kPlain, svd.vt, Op::kAdjoint)};
  const std::vector<double> sign = leading_signs(out.x);
  scale(out.x, [&](Index, Index j) { return sign[j]; });
  scale(out.y, [&](Index, Index j) { return sign[j]; });
  return out;
}

}  // namespace svcca
