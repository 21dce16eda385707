// G = MMᵀ in float64, for an M that fits in cache. At this size BLAS would spend its time packing,
// and on the lock that guards its buffers.
//
//   layout: M and G are column-major with the same stride, a multiple of 16, and M is zero in its
//           padding. The upper triangle of G is written, and some of the rest.
//   error:  that of a plain float64 dot product
#pragma once

#include "kernels/kernels.hpp"
#include "kernels/unroll.hpp"

namespace svcca {
namespace {

inline void small_gram(const double* m, Index rows, Index cols, Index stride, double* gram) {
  using V = Vec<double>;
  // Arm has the registers for 16 sums, and needs that many to keep four multipliers busy.
  constexpr int kColumns = kRegisters == 32 && V::width == 2 ? 8 : 4;
  for (Index j = 0; j < rows; j += kColumns) {
    for (Index i = 0; i < j + kColumns; i += Index{2} * V::width) {
      V top[kColumns];
      V bottom[kColumns];
      unroll<kColumns>([&](int c) { top[c] = bottom[c] = V::all(0); });
      for (const double* p = m; p != m + cols * stride; p += stride) {
        const V first = V::load(p + i);
        const V second = V::load(p + i + V::width);
        unroll<kColumns>([&](int c) {
          const V factor = V::all(p[j + c]);
          top[c] = plus_product(top[c], first, factor);
          bottom[c] = plus_product(bottom[c], second, factor);
        });
      }
      unroll<kColumns>([&](int c) {
        if (j + c >= rows) return;
        top[c].store(gram + (j + c) * stride + i);
        bottom[c].store(gram + (j + c) * stride + i + V::width);
      });
    }
  }
}

}  // namespace
}  // namespace svcca
