#include "core/pairs/nuclear_norm.hpp"

#include <cfloat>
#include <cmath>
#include <numeric>

#include "core/base/tolerances.hpp"
#include "core/pairs/encode.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

// Below this order float64 costs little more, and too few errors average out for float32.
constexpr Index kSmallOrder = 96;

double first_order(ProductError error) {
  return error.bias + kDeviations * std::sqrt(error.variance);
}

template <class T>
Estimate root_of(Tridiagonal<T>& t, double epsilon, ProductError error, StageClock& clock) {
  clock.lap(Stage::kTridiagonal);
  // Noise in M raises each eigenvalue of MMᵀ by energy / order on average, and some by more.
  const double noise = 1.5 * error.energy / static_cast<double>(t.diagonal.size());
  const Estimate sum = trace_sqrt(t.diagonal, t.off_diagonal, epsilon, noise);
  clock.lap(Stage::kQuadrature);
  return {sum.value, sum.error + first_order(error)};
}

}  // namespace

// Rounding M once more, to 16 bits, makes MMᵀ exact and twice as fast.
void NuclearNorm::integer_gram(ConstView<float> m, ProductError& error) {
  constexpr Index kBlock = 256;
  // Dithers are seeded by block, and these must differ from those of the operands.
  constexpr Index kFirstSeed = 1U << 31U;
  words_.reshape(padded(m.rows), kBlock / 2);
  steps_.reshape(padded(m.rows), 2);
  fill(noise_.reshape(m.rows, 1), 0.0);
  for (Index first = 0; first < m.cols; first += kBlock) {
    const Index count = std::min(kBlock, m.cols - first);
    quantise_block(m.columns(first, count), kFirstSeed + first, words_.data, steps_.col(0),
                   steps_.col(1), noise_.data);
    const QuantisedBlock block{words_.data, steps_.data, ceil_div(count, 2), m.rows};
    kernels().integer_product(block, block, true, first > 0, single_gram_.data,
                              single_gram_.stride);
  }
  const double noise = std::accumulate(noise_.data, noise_.data + m.rows, 0.0);
  error.variance += noise;
  error.energy += noise * static_cast<double>(m.cols);
}

Estimate NuclearNorm::in_single(ConstView<float> m, ProductError error, StageClock& clock) {
  single_gram_.reshape_padded(m.rows, m.rows);
  double trace = 0;
  if (kernels().integer_product != nullptr) {
    integer_gram(m, error);
    for (Index i = 0; i < m.rows; ++i) trace += single_gram_(i, i);
  } else {
    multiply_by_adjoint<float>(m, Op::kPlain, single_gram_);
    trace = kernels().f32.dot(m.data, m.data, m.stride * m.cols);
  }
  clock.lap(Stage::kGram);
  single_reduced_.reduce(single_gram_);
  // Rounding that leans one way shows in the trace, which neither step should change.
  const auto& diagonal = single_reduced_.diagonal;
  const double lean = std::abs(std::accumulate(diagonal.begin(), diagonal.end(), -trace)) / trace;
  const Estimate sum = root_of(single_reduced_, FLT_EPSILON, error, clock);
  return {sum.value, sum.error + lean * sum.value};
}

Estimate NuclearNorm::in_double(ConstView<double> m, ProductError error, StageClock& clock) {
  double_gram_.reshape_padded(m.rows, m.rows);
  if (m.rows < kSmallOrder) {
    kernels().small_gram(m.data, m.rows, m.cols, m.stride, double_gram_.data);
  } else {
    multiply_by_adjoint<double>(m, Op::kPlain, double_gram_);
  }
  clock.lap(Stage::kGram);
  double_reduced_.reduce(double_gram_);
  return root_of(double_reduced_, 2 * DBL_EPSILON, error, clock);
}

Estimate NuclearNorm::by_svd(ConstView<double> m, ProductError error, StageClock& clock) {
  svd_.compute(m, false);
  clock.lap(Stage::kSvd);
  return {std::accumulate(svd_.values.begin(), svd_.values.end(), 0.0), first_order(error)};
}

std::optional<double> NuclearNorm::of(Product& m, double tolerance, bool graded,
                                      StageClock& clock) {
  if (first_order(m.error) > tolerance) return std::nullopt;
  if (m.is_single() && m.in_single().rows >= kSmallOrder && !graded) {
    const Estimate sum = in_single(m.in_single(), m.error, clock);
    if (sum.error <= tolerance) return sum.value;
  }
  const ConstView<double> wide = m.in_double();
  Estimate sum = in_double(wide, m.error, clock);
  // An SVD cannot help when it is M's own noise that hides the small singular values.
  if (!(sum.error <= tolerance) && m.error.energy == 0) sum = by_svd(wide, m.error, clock);
  return sum.error <= tolerance ? std::optional(sum.value) : std::nullopt;
}

}  // namespace svcca
