// The kernels for any processor. Large products are left to BLAS.
#include "kernels/simd_portable.hpp"

#include "kernels/table.hpp"

const svcca::Kernels svcca::kPortableKernels = make_table("portable");
