#include "core/sets/factor_float32.hpp"

#include <cfloat>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/base/decompose.hpp"
#include "core/sets/gram.hpp"
#include "core/sets/noise_floor.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

// The relative error of an entry, as seen on the diagonal.
double rounding_of(const RoughGram& g) {
  double wrong = 0;
  double whole = 0;
  for (Index j = 0; j < g.upper.rows; ++j) {
    const double error = g.upper(j, j) - g.diagonal[j];
    wrong += error * error / (g.diagonal[j] + DBL_MIN);
    whole += g.diagonal[j];
  }
  return std::max<double>(std::sqrt(wrong / whole), FLT_EPSILON / 2);
}

// The standard deviation of uᵀEv for the eigenvectors u and v either side of the cut. An entry of G
// errs in proportion to its size, or, if it is small by cancellation, to that of its partial sums.
double error_at_cut(ConstView<double> g, double rounding, const float* u, const float* v) {
  constexpr double kTermsInOneSum = 128;
  double variance = 0;
  double mean_diagonal = 0;
  std::vector<double> weight(g.rows), weighted(g.rows);
  for (Index j = 0; j < g.rows; ++j) {
    weight[j] = (u[j] * u[j] + v[j] * v[j]) / 2;
    for (Index i = 0; i <= j; ++i) weighted[i] = weight[i] * g(i, j);
    variance += 2 * weight[j] * kernels().f64.dot(weighted.data(), g.col(j), j + 1);
    mean_diagonal += weight[j] * g(j, j);
  }
  return rounding * std::sqrt(variance + mean_diagonal * mean_diagonal / kTermsInOneSum);
}

// The root sum of squares of 1 / (λᵢ − λⱼ) over kept i and dropped j.
double sensitivity(const std::vector<double>& eigenvalues, Index k) {
  double sum = 0;
  for (Index i = 0; i < k; ++i) {
    for (auto j = static_cast<std::size_t>(k); j < eigenvalues.size(); ++j) {
      const double gap = eigenvalues[i] - eigenvalues[j];
      sum += 1 / (gap * gap);
    }
  }
  return std::sqrt(sum);
}

bool rank_is_certain(const std::vector<double>& eigenvalues, Truncation truncation, Index limit,
                     double rounding) {
  if (truncation.rank > 0) return true;
  const Truncation lower{truncation.variance - 2 * rounding};
  const Truncation higher{truncation.variance + 2 * rounding};
  return lower.count(eigenvalues, limit) == higher.count(eigenvalues, limit);
}

}  // namespace

std::optional<RoughFactors> factor_in_float32(Centred x, Truncation truncation, const Job& job) {
  constexpr double kSmallestRatio = 1e-6;
  x.scale_together();
  const Index limit = rank_limit(x);
  if (truncation.keeps_all(limit)) return std::nullopt;
  const RoughGram g = rough_gram(x, job);
  const double rounding = rounding_of(g);
  SymmetricEigen eigen;
  if (!eigen.compute(g.upper)) return std::nullopt;
  job.throw_if_cancelled();

  const auto& eigenvalues = eigen.values();
  const Index k = truncation.count(eigenvalues, limit);
  if (!(eigenvalues[k - 1] > kSmallestRatio * eigenvalues.front()) ||
      !rank_is_certain(eigenvalues, truncation, limit, rounding)) {
    return std::nullopt;
  }

  RoughFactors out{{std::move(x), {}, {}, {}}, 0};
  Matrix<float>& vectors = out.factors.vectors;
  eigen.leading_vectors<float>(vectors.reshape(g.upper.rows, std::min(k + 1, g.upper.rows)));
  if (k < limit) {
    out.turn = error_at_cut(g.upper, rounding, vectors.col(k - 1), vectors.col(k)) *
               sensitivity(eigenvalues, k);
  }
  vectors.cols = k;
  for (Index j = 0; j < k; ++j) out.factors.values.push_back(std::sqrt(eigenvalues[j]));

  if (truncation.rank > 0) {
    const NoiseFloor floor(out.factors.x);
    for (Index j = 0; j < k; ++j) {
      const std::vector<double> vector(vectors.col(j), vectors.col(j) + vectors.rows);
      if (out.factors.values[j] <= 2 * floor.along(vector.data())) return std::nullopt;
    }
  }
  return out;
}

}  // namespace svcca
