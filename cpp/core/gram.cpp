#include "core/gram.hpp"

namespace svcca {

Matrix<double> gram(const Centred& x, bool by_samples, const Job& job) {
  const Index order = by_samples ? x.input.samples : x.input.features;
  auto sum = zeros<double>(order, order);
  for_each_gram_term<double>(x, by_samples, job, [&](ConstView<double> block, Op op) {
    multiply_by_adjoint<double>(block, op, sum, 1);
  });
  return sum;
}

Matrix<double> triangular_factor(const Centred& x, const Job& job) {
  static const lapack::Routine<double> tpqrt("tpqrt");
  const Index order = std::min(x.input.samples, x.input.features);
  const Index panel = std::min<Index>(32, order);
  auto r = zeros<double>(order, order);
  Matrix<double> rows;
  const Matrix<double> reflectors(panel, order);
  const Matrix<double> work(panel, order);
  for_each_gram_term<double>(x, x.input.wide(), job, [&](ConstView<double> block, Op op) {
    if (op == Op::kPlain) {
      transpose(block, rows.reshape(block.cols, order));
    } else {
      copy(block, rows.reshape(block.rows, order));
    }
    tpqrt.checked(rows.rows, order, Index{0}, panel, r.data, r.stride, rows.data, rows.stride,
                  reflectors.data, reflectors.stride, work.data);
  });
  return r;
}

}  // namespace svcca
