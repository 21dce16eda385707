// M = PₐᵀP_b for two operands, by the fastest route that their storages allow, with its error.
#pragma once

#include "core/base/parallel.hpp"
#include "core/base/tiled_product.hpp"
#include "core/pairs/operand.hpp"

namespace svcca {

// What the error E of a computed M can do to its nuclear norm.
struct ProductError {
  double bias = 0;      // systematic, at most
  double variance = 0;  // random, to first order in E
  double energy = 0;    // the expected ‖E‖², Frobenius, which inflates small singular values
};

// Keeps its memory from one pair to the next.
class Product {
 public:
  ProductError error;

  void compute(const Operand& a, const Operand& b, const Job& job);

  // M = a bᵀ, for a and b of columns × samples.
  void compute(ConstView<double> a, ConstView<double> b, const Job& job);

  // M is a.columns × b.columns, padded with zeros for the kernels.
  [[nodiscard]] bool is_single() const { return is_single_; }
  [[nodiscard]] ConstView<float> in_single() const { return single_; }
  ConstView<double> in_double();

 private:
  void compute(ConstView<float> a, ConstView<float> b, const Job& job);

  bool is_single_ = false;
  Matrix<float> single_;
  Matrix<double> double_, a_block_, b_block_;
  PlainProduct<double> double_tiles_;
  PlainProduct<float> single_tiles_;
};

}  // namespace svcca
