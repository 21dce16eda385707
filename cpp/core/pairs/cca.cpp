#include "core/pairs/cca.hpp"

#include "core/base/decompose.hpp"
#include "core/base/tolerances.hpp"

namespace svcca {

std::vector<double> canonical_correlations(ConstView<double> cross) {
  std::vector<double> values = singular_values(cross, kExactTolerance / 50);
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
