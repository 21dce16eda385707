// A similarity measure is a way to prepare a set and a way to reduce a product. The table in
// measures.cpp is the only place that lists them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/tolerances.hpp"
#include "core/pairs/nuclear_norm.hpp"
#include "core/sets/factor.hpp"

namespace svcca {

struct Measure;

// Everything that decides an operand besides the set itself. The two sides of a pair must agree.
struct Recipe {
  const Measure* measure;
  Truncation truncation;
  bool fast;
  bool few_samples;  // an n × n matrix a set is cheaper than a features × features one a pair

  [[nodiscard]] double tolerance() const { return fast ? kFastTolerance : kExactTolerance; }
};

// A product's singular vectors, and what PWCCA makes of them.
template <class T>
struct Variates {
  Matrix<T> left, right, projections, rounded;
};

// One thread's memory for the pair loop. It grows to the largest pair, which comes first.
struct Workspace {
  Product product;
  NuclearNorm nuclear_norm;
  SymmetricEigen eigen;
  Svd svd;
  Matrix<double> gram;
  Variates<float> single;
  Variates<double> wide;
  StageClock clock;
};

struct Scores {
  double forward;   // of a against b
  double backward;  // of b against a
};

// Upper bounds, in bytes.
struct Footprint {
  double operand;
  double preparing;  // one thread's work space, besides the operand
  double pairing;    // one thread's work space, for two sets of this shape
};

enum class Chance : std::uint8_t {
  kUnknown,
  kOfSubspaces,  // that of two random subspaces of the operands' ranks
  kOfKernels,    // √(the product of the effective ranks) / (samples − 1)
};

struct Measure {
  const char* name;
  bool truncates;  // takes `variance` and `rank`
  bool whitens;    // made of canonical correlations, which saturate when samples are few
  bool symmetric;
  Chance chance;
  Index fewest_samples;

  Draft (*prepare)(const Input&, const Recipe&, const Job&);
  // Reduces workspace.product, where a has no more columns than b. Empty if the operands are too
  // coarse for the recipe's tolerance.
  std::optional<Scores> (*reduce)(const Operand& a, const Operand& b, const Recipe&, Workspace&);
  // The largest operand that `prepare` can make from a set of this shape.
  OperandHeader (*largest)(Index samples, Index features, const Recipe&);
};

const std::vector<Measure>& measures();

// Throws std::invalid_argument, with the known names.
const Measure& find_measure(const std::string& name);

Footprint footprint(Index samples, Index features, const Recipe& recipe);

}  // namespace svcca
