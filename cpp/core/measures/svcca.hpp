// The measures that are a nuclear norm: ‖PₐᵀP_b‖₊ / min(‖Pₐ‖², ‖P_b‖²), with Frobenius norms.
//
//   SVCCA, CCA    P is an orthonormal basis, and the score is the mean canonical correlation.
//   Procrustes    P is the centred set over its norm, and the score is 1 − d²/2, where d is the
//                 distance between two such sets after the best rotation.
#pragma once

#include "core/measures/measures.hpp"

namespace svcca {

Draft prepare_basis(const Input& input, const Recipe& recipe, const Job& job);
Draft prepare_shape(const Input& input, const Recipe& recipe, const Job& job);

std::optional<Scores> mean_correlation(const Operand& a, const Operand& b, const Recipe& recipe,
                                       Workspace& work);
std::optional<Scores> procrustes_similarity(const Operand& a, const Operand& b,
                                            const Recipe& recipe, Workspace& work);

OperandHeader largest_basis(Index samples, Index features, const Recipe& recipe);

}  // namespace svcca
