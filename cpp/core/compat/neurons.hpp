// Passes over activations as google/svcca sees them: X is p neurons × n datapoints, real or
// complex, and Xc is X with each neuron's mean removed.
#pragma once

#include <vector>

#include "core/base/lapack.hpp"
#include "core/sets/centred.hpp"

namespace svcca {

using Indices = std::vector<Index>;

// Some datapoints of some neurons, laid out either way: op(values) is neurons × datapoints.
template <class T>
struct Block {
  View<T> values;
  Op op;

  [[nodiscard]] Op adjoint_op() const { return op == Op::kPlain ? Op::kAdjoint : Op::kPlain; }
  [[nodiscard]] Index datapoints() const { return op == Op::kPlain ? values.cols : values.rows; }
  [[nodiscard]] Block neurons(Index first, Index count) const {
    return {op == Op::kPlain ? values.row_range(first, count) : values.columns(first, count), op};
  }
};

// Xc × 2^exponent, read in place. A complex neuron is two adjacent features of the input: its
// real part, then its imaginary part.
template <class T>
struct Neurons {
  static constexpr Index kParts = lapack::kIsComplex<T> ? 2 : 1;

  Centred centred;
  int exponent = 0;

  Neurons() = default;
  // Throws std::domain_error if the input holds a NaN or an infinity.
  Neurons(const Input& input, const Job& job);

  [[nodiscard]] Index count() const { return centred.input.features / kParts; }
  [[nodiscard]] Index datapoints() const { return centred.input.samples; }
  [[nodiscard]] double squared_length(Index neuron) const;
  [[nodiscard]] std::vector<T> means() const;  // of X itself, unscaled

  // Whether the input is read faster into blocks that have a column for each neuron.
  [[nodiscard]] bool by_neuron() const { return kParts == 1 && centred.input.feature_major(); }

  // Writes every neuron of the datapoints from `first` on.
  void load(Index first, Block<T> out) const;
};

// Two sets over the same datapoints. Z is x stacked on y, each as it is scaled.
template <class T>
struct NeuronPair {
  Neurons<T> x, y;

  NeuronPair(const Input& first, const Input& second, const Job& job);

  [[nodiscard]] Index count() const { return x.count() + y.count(); }
  [[nodiscard]] Index datapoints() const { return x.datapoints(); }
  [[nodiscard]] bool by_neuron() const { return x.by_neuron() || y.by_neuron(); }
  void load(Index first, Block<T> out) const;

  // The upper triangle of ZZᴴ.
  [[nodiscard]] Matrix<T> gram(const Job& job) const;

  // The upper triangular R with RᴴR = ZZᴴ, by Householder QR.
  [[nodiscard]] Matrix<T> triangle(const Job& job) const;
};

// The functions of one step each that the google/svcca modules are made from, beside whiten.hpp.
template <class T>
struct NeuronMaps {
  // Xc Ycᴴ / (n − 1) = matrix × 2^exponent
  struct Scaled {
    Matrix<T> matrix;
    int exponent;
  };
  static Scaled cross_covariance(const NeuronPair<T>& pair, const Job& job);

  // A p × p matrix with the singular values and left singular vectors of Xc.
  static Scaled compress(const Neurons<T>& x, const Job& job);

  // (weights Xc + m)ᵀ, n × k, where weights is k × p and m holds the first k neurons' means.
  static Matrix<T> directions(const Neurons<T>& x, ConstView<T> weights, const Job& job);

  // PWCCA's weights as google/svcca computes them, on the k neurons listed. With hᵢ the rows of
  // rotation Xc + m orthonormalised in order, weight i is in proportion to Σⱼ |⟨hᵢ, Xⱼ⟩|.
  static std::vector<double> projection_weights(const Neurons<T>& x, const Indices& kept,
                                                ConstView<T> rotation, const Job& job);
};

}  // namespace svcca
