// What 64-bit Arm adds to the portable vectors: fused multiply-adds, and 32 registers.
//
// Every such processor has both, so no flag and no test at run time is needed. The intrinsics are
// spelled out because Clang fuses only within one expression, and so not across Vec's operators.
#pragma once

#include <arm_neon.h>

namespace svcca {
namespace {

constexpr int kRegisters = 32;

// c + a b and c − a b, each rounded once.
inline float32x4_t fused_add(float32x4_t c, float32x4_t a, float32x4_t b) {
  return vfmaq_f32(c, a, b);
}
inline float64x2_t fused_add(float64x2_t c, float64x2_t a, float64x2_t b) {
  return vfmaq_f64(c, a, b);
}
inline float32x4_t fused_subtract(float32x4_t c, float32x4_t a, float32x4_t b) {
  return vfmsq_f32(c, a, b);
}
inline float64x2_t fused_subtract(float64x2_t c, float64x2_t a, float64x2_t b) {
  return vfmsq_f64(c, a, b);
}

}  // namespace
}  // namespace svcca
