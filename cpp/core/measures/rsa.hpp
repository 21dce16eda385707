// Representational similarity analysis (Kriegeskorte, Mur and Bandettini 2008): Spearman's
// correlation between two sets' correlation distances, over the pairs of different samples.
//
// P holds the centred ranks of the samples' correlations, in the form of kernel_form.hpp. Those
// that are equal but for rounding share their mean rank. The fast path sorts nothing: it counts
// float32 correlations into narrow bins, and ties each bin, unless some are too full for that.
#pragma once

#include "core/measures/measure.hpp"

namespace svcca {

Measure rsa_measure();

}  // namespace svcca
