// The kernels for AVX-512 with VNNI.
#define SVCCA_BITS 512
#include "kernels/simd_x86.hpp"

#include "kernels/table.hpp"

const svcca::Kernels svcca::kAvx512Kernels = make_table("avx512");
