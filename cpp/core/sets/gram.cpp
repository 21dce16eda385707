#include "core/sets/gram.hpp"

#include "core/base/decompose.hpp"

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
  const Index order = std::min(x.input.samples, x.input.features);
  auto r = zeros<double>(order, order);
  Matrix<double> rows;
  for_each_gram_term<double>(x, x.input.wide(), job, [&](ConstView<double> block, Op op) {
    if (op == Op::kPlain) {
      transpose(block, rows.reshape(block.cols, order));
    } else {
      copy(block, rows.reshape(block.rows, order));
    }
    absorb_rows<double>(r, rows);
  });
  return r;
}

}  // namespace svcca
