#include "core/measures/pwcca.hpp"

#include <cfloat>
#include <cmath>

#include "core/sets/subspace.hpp"

namespace svcca {
namespace {

OperandHeader header_for(Index samples, Index features, Index rank) {
  OperandHeader header = shaped(Storage::kFloat64, samples, rank);
  header.extra_rows = features;
  header.extra_cols = header.rank = rank;
  return header;
}

// Leaves M's singular values in work.svd.values, and its vectors in work.left and work.right.
void singular_triples(ConstView<double> m, double tolerance, Workspace& work) {
  multiply_by_adjoint<double>(m, Op::kPlain, work.gram.reshape(m.rows, m.rows));
  work.clock.lap(Stage::kGram);
  auto& values = work.svd.values;
  // From MMᵀ, a right vector errs by ε / σ², but carries only one of m.rows weights.
  if (work.eigen.compute(work.gram) &&
      DBL_EPSILON * work.eigen.values().front() <
          tolerance * work.eigen.values().back() * static_cast<double>(m.rows)) {
    values = work.eigen.values();
    for (double& value : values) value = std::sqrt(value);
    work.eigen.leading_vectors(work.left.reshape(m.rows, m.rows));
    multiply<double>(m, Op::kAdjoint, work.left, Op::kPlain, work.right.reshape(m.cols, m.rows));
    scale(work.right, [&](Index, Index j) { return 1 / values[j]; });
  } else {
    work.svd.compute(m, true);
    copy(work.svd.u, work.left.reshape(m.rows, m.rows));
    transpose(work.svd.vt, work.right.reshape(m.cols, m.rows));
  }
  work.clock.lap(Stage::kSvd);
}

// Rotates the basis so that its loadings become lower triangular, which halves their products.
void make_triangular(View<double> loadings, View<double> basis) {
  static const lapack::Routine<double> gelqf("gelqf");
  static const lapack::Routine<double> ormlq("ormlq");
  constexpr Index kBlock = 64;
  const Index k = loadings.cols;
  const Matrix<double> tau(k, 1);
  const Index samples = std::min(basis.cols, block_samples(k));
  const Matrix<double> work((std::max(loadings.rows, samples) + kBlock + 1) * kBlock, 1);
  gelqf.checked(loadings.rows, k, loadings.data, loadings.stride, tau.data, work.data, work.rows);
  for (Index first = 0; first < basis.cols; first += samples) {
    ormlq.checked('L', 'N', k, std::min(samples, basis.cols - first), k, loadings.data,
                  loadings.stride, tau.data, basis.col(first), basis.stride, work.data, work.rows);
  }
}

double weighted_mean(const Operand& x, ConstView<double> vectors, Workspace& work) {
  static const lapack::Routine<double> trmm("trmm");
  const ConstView<double> loadings = x.extra();
  const Index k = loadings.cols;
  const View<double> projections = work.projections.reshape(loadings.rows, vectors.cols);
  copy(vectors, projections);
  trmm('L', 'L', 'N', 'N', k, vectors.cols, 1.0, loadings.data, loadings.stride, projections.data,
       projections.stride);
  multiply<double>(loadings.row_range(k, loadings.rows - k), Op::kPlain, vectors, Op::kPlain,
                   projections.row_range(k, loadings.rows - k));
  double total = 0;
  double weighted = 0;
  for (Index i = 0; i < projections.cols; ++i) {
    double weight = 0;
    for (Index j = 0; j < projections.rows; ++j) weight += std::abs(projections(j, i));
    total += weight;
    weighted += weight * std::min(work.svd.values[i], 1.0);
  }
  return weighted / total;
}

}  // namespace

Draft prepare_pwcca(const Input& input, const Recipe& /*recipe*/, const Job& job) {
  Factors factors = factor(centre(input, job), {}, kExactTolerance, job);
  Draft draft(header_for(input.samples, input.features, factors.rank()));
  write_basis(factors, draft.dense<double>(), job);
  factors.x.scale_together();
  copy(loadings(factors.x, draft.dense<double>(), job), draft.extra());
  make_triangular(draft.extra(), draft.dense<double>());
  return draft;
}

std::optional<Scores> weighted_correlation(const Operand& a, const Operand& b, const Recipe& recipe,
                                           Workspace& work) {
  singular_triples(work.product.in_double(), recipe.tolerance() / 10, work);
  return Scores{weighted_mean(a, work.left, work), weighted_mean(b, work.right, work)};
}

OperandHeader largest_pwcca(Index samples, Index features, const Recipe& /*recipe*/) {
  return header_for(samples, features, std::min(samples - 1, features));
}

}  // namespace svcca
