// SVCCA (Raghu, Gilmer, Yosinski and Sohl-Dickstein 2017) and CCA: the mean canonical correlation.
// P is an orthonormal basis of the directions kept, in the form of nuclear_form.hpp.
#pragma once

#include "core/measures/measure.hpp"

namespace svcca {

Measure svcca_measure();
Measure cca_measure();

}  // namespace svcca
