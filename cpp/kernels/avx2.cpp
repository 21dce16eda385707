// The kernels for AVX2 and FMA.
#define SVCCA_BITS 256
#include "kernels/simd_x86.hpp"

#include "kernels/table.hpp"

const svcca::Kernels svcca::kAvx2Kernels = make_table("avx2");
