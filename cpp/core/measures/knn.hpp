// Neighbour overlap (Huh, Cheung, Wang and Isola 2024): the mean share of a sample's k nearest
// others, by cosine, that two sets agree on.
//
// P lists each sample's neighbours, k × samples, and no n × n matrix is ever held. `mass` is the
// share of them that won a tie by their lower index.
#pragma once

#include "core/measures/measure.hpp"

namespace svcca {

Measure knn_measure();

}  // namespace svcca
