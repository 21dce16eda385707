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

struct SingleGram {
  Matrix<double> upper;
  double rounding;  // the relative error of an entry, as seen on the diagonal
};

SingleGram single_gram(const Centred& x, const Job& job) {
  const bool wide = x.input.wide();
  const Index order = std::min(x.input.samples, x.input.features);
  auto sum = zeros<double>(order, order);
  const Matrix<float> term(order, order);
  std::vector<double> diagonal(order, 0);  // in float64 throughout
  for (Index j = 0; j < order && !wide; ++j) diagonal[j] = x.length(j) * x.length(j);

  for_each_gram_term<float>(x, wide, job, [&](ConstView<float> block, Op op) {
    multiply_by_adjoint<float>(block, op, term);
    for (Index j = 0; j < order; ++j) {
      add(term.columns(j, 1).row_range(0, j + 1), sum.columns(j, 1));
      if (wide) diagonal[j] += kernels().f32.dot(block.col(j), block.col(j), block.rows);
    }
  });

  double wrong = 0;
  double whole = 0;
  for (Index j = 0; j < order; ++j) {
    wrong += (sum(j, j) - diagonal[j]) * (sum(j, j) - diagonal[j]) / (diagonal[j] + DBL_MIN);
    whole += diagonal[j];
  }
  return {std::move(sum), std::max<double>(std::sqrt(wrong / whole), FLT_EPSILON / 2)};
}

// The standard deviation of uᵀEv for the eigenvectors u and v either side of the cut. An entry of G
// errs in proportion to its size, or, if it is small by cancellation, to that of its partial sums.
double error_at_cut(const SingleGram& g, const double* u, const double* v) {
  constexpr double kTermsInOneSum = 128;
  double variance = 0;
  double mean_diagonal = 0;
  std::vector<double> weight(g.upper.rows);
  for (Index j = 0; j < g.upper.rows; ++j) {
    weight[j] = (u[j] * u[j] + v[j] * v[j]) / 2;
    double column = 0;
    for (Index i = 0; i <= j; ++i) column += weight[i] * g.upper(i, j) * g.upper(i, j);
    variance += 2 * weight[j] * column;
    mean_diagonal += weight[j] * g.upper(j, j);
  }
  return g.rounding * std::sqrt(variance + mean_diagonal * mean_diagonal / kTermsInOneSum);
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
  const SingleGram g = single_gram(x, job);
  SymmetricEigen eigen;
  if (!eigen.compute(g.upper)) return std::nullopt;
  job.throw_if_cancelled();

  const auto& eigenvalues = eigen.values();
  const Index k = truncation.count(eigenvalues, limit);
  if (!(eigenvalues[k - 1] > kSmallestRatio * eigenvalues.front()) ||
      !rank_is_certain(eigenvalues, truncation, limit, g.rounding)) {
    return std::nullopt;
  }

  RoughFactors out{{std::move(x), {}, {}, {}}, 0};
  Matrix<double>& vectors = out.factors.vectors;
  eigen.leading_vectors<double>(vectors.reshape(g.upper.rows, std::min(k + 1, g.upper.rows)));
  if (k < limit) {
    out.turn = error_at_cut(g, vectors.col(k - 1), vectors.col(k)) * sensitivity(eigenvalues, k);
  }
  vectors.cols = k;
  for (Index j = 0; j < k; ++j) out.factors.values.push_back(std::sqrt(eigenvalues[j]));

  if (truncation.rank > 0) {
    const NoiseFloor floor(out.factors.x);
    for (Index j = 0; j < k; ++j) {
      if (out.factors.values[j] <= 2 * floor.along(vectors.col(j))) return std::nullopt;
    }
  }
  return out;
}

}  // namespace svcca
