// Procrustes similarity: 1 − d²/2, where d is the distance between two centred sets of unit norm
// after the best rotation. P is such a set, in the form of nuclear_form.hpp.
#pragma once

#include "core/measures/measure.hpp"

namespace svcca {

Measure procrustes_measure();

}  // namespace svcca
