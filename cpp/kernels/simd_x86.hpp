// Vectors of float, double and 32-bit words for x86-64. AVX2 and AVX-512 spell their intrinsics
// alike, so the including file defines SVCCA_BITS as 256 or 512 and this header serves both.
#pragma once

#if defined(__GNUC__) && !defined(__clang__)
// GCC 12 warns of its own headers' deliberately undefined vectors.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <immintrin.h>
#endif

#include "kernels/kernels.hpp"

namespace svcca {
namespace {

#if SVCCA_BITS == 512
#define MM(name) _mm512_##name
#define MM_WHOLE(name) _mm512_##name##_si512
using FloatRegister = __m512;
using DoubleRegister = __m512d;
using WordRegister = __m512i;
constexpr int kRegisters = 32;

inline __m256 fold(__m512 x) {
  return _mm256_add_ps(_mm512_castps512_ps256(x),
                       _mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(x), 1)));
}
inline __m256d fold(__m512d x) {
  return _mm256_add_pd(_mm512_castpd512_pd256(x), _mm512_extractf64x4_pd(x, 1));
}
#else
#define MM(name) _mm256_##name
#define MM_WHOLE(name) _mm256_##name##_si256
using FloatRegister = __m256;
using DoubleRegister = __m256d;
using WordRegister = __m256i;
constexpr int kRegisters = 16;

inline __m256 fold(__m256 x) { return x; }
inline __m256d fold(__m256d x) { return x; }
#endif

template <class T>
struct Vec;

template <>
struct Vec<float> {
  static constexpr int width = SVCCA_BITS / 32;
  FloatRegister v;

  static Vec load(const float* p) { return {MM(loadu_ps)(p)}; }
  static Vec all(float x) { return {MM(set1_ps)(x)}; }
  void store(float* p) const { MM(storeu_ps)(p, v); }
  [[nodiscard]] float sum() const {
    const __m256 eight = fold(v);
    __m128 x = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    x = _mm_add_ps(x, _mm_movehl_ps(x, x));
    return _mm_cvtss_f32(_mm_add_ss(x, _mm_movehdup_ps(x)));
  }
};

template <>
struct Vec<double> {
  static constexpr int width = SVCCA_BITS / 64;
  DoubleRegister v;

  static Vec load(const double* p) { return {MM(loadu_pd)(p)}; }
  static Vec load(const float* p) {
    double wide[width];
    for (int i = 0; i < width; ++i) wide[i] = p[i];
    return load(wide);
  }
  static Vec all(double x) { return {MM(set1_pd)(x)}; }
  void store(double* p) const { MM(storeu_pd)(p, v); }
  [[nodiscard]] double sum() const {
    const __m256d four = fold(v);
    const __m128d x = _mm_add_pd(_mm256_castpd256_pd128(four), _mm256_extractf128_pd(four, 1));
    return _mm_cvtsd_f64(_mm_add_sd(x, _mm_unpackhi_pd(x, x)));
  }
};

using Floats = Vec<float>;
using Doubles = Vec<double>;

inline Floats operator+(Floats a, Floats b) { return {MM(add_ps)(a.v, b.v)}; }
inline Floats operator*(Floats a, Floats b) { return {MM(mul_ps)(a.v, b.v)}; }
inline Floats operator/(Floats a, Floats b) { return {MM(div_ps)(a.v, b.v)}; }
inline Floats plus_product(Floats c, Floats a, Floats b) { return {MM(fmadd_ps)(a.v, b.v, c.v)}; }
inline Floats minus_product(Floats c, Floats a, Floats b) { return {MM(fnmadd_ps)(a.v, b.v, c.v)}; }
inline Floats greater(Floats a, Floats b) { return {MM(max_ps)(a.v, b.v)}; }
inline Floats root(Floats a) { return {MM(sqrt_ps)(a.v)}; }

inline Doubles operator+(Doubles a, Doubles b) { return {MM(add_pd)(a.v, b.v)}; }
inline Doubles operator*(Doubles a, Doubles b) { return {MM(mul_pd)(a.v, b.v)}; }
inline Doubles operator/(Doubles a, Doubles b) { return {MM(div_pd)(a.v, b.v)}; }
inline Doubles plus_product(Doubles c, Doubles a, Doubles b) {
  return {MM(fmadd_pd)(a.v, b.v, c.v)};
}
inline Doubles minus_product(Doubles c, Doubles a, Doubles b) {
  return {MM(fnmadd_pd)(a.v, b.v, c.v)};
}
inline Doubles lesser(Doubles a, Doubles b) { return {MM(min_pd)(a.v, b.v)}; }

inline Doubles operator-(Doubles a, Doubles b) { return {MM(sub_pd)(a.v, b.v)}; }
inline Doubles magnitude(Doubles a) { return {MM(andnot_pd)(MM(set1_pd)(-0.0), a.v)}; }

// Counts, in each lane, how often two numbers have differed in sign.
class SignChanges {
 public:
  void include(Doubles a, Doubles b) {
    count_ = MM(add_epi64)(count_, MM(srli_epi64)(MM_WHOLE(castpd)(MM(xor_pd)(a.v, b.v)), 63));
  }
  void store(std::int64_t* p) const {
    MM_WHOLE(storeu)(reinterpret_cast<WordRegister*>(p), count_);
  }

 private:
  WordRegister count_ = MM_WHOLE(setzero)();
};

// low and high together are a₀ b₀ a₁ b₁ …
#if SVCCA_BITS == 512
inline void interleave(Floats a, Floats b, Floats& low, Floats& high) {
  const __m512i first = _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  low.v = _mm512_permutex2var_ps(a.v, first, b.v);
  high.v = _mm512_permutex2var_ps(a.v, _mm512_add_epi32(first, _mm512_set1_epi32(8)), b.v);
}
inline void interleave(Doubles a, Doubles b, Doubles& low, Doubles& high) {
  low.v = _mm512_permutex2var_pd(a.v, _mm512_set_epi64(11, 3, 10, 2, 9, 1, 8, 0), b.v);
  high.v = _mm512_permutex2var_pd(a.v, _mm512_set_epi64(15, 7, 14, 6, 13, 5, 12, 4), b.v);
}
#else
inline void interleave(Floats a, Floats b, Floats& low, Floats& high) {
  low.v = _mm256_permute2f128_ps(_mm256_unpacklo_ps(a.v, b.v), _mm256_unpackhi_ps(a.v, b.v), 0x20);
  high.v = _mm256_permute2f128_ps(_mm256_unpacklo_ps(a.v, b.v), _mm256_unpackhi_ps(a.v, b.v), 0x31);
}
inline void interleave(Doubles a, Doubles b, Doubles& low, Doubles& high) {
  low.v = _mm256_permute2f128_pd(_mm256_unpacklo_pd(a.v, b.v), _mm256_unpackhi_pd(a.v, b.v), 0x20);
  high.v = _mm256_permute2f128_pd(_mm256_unpacklo_pd(a.v, b.v), _mm256_unpackhi_pd(a.v, b.v), 0x31);
}
#endif

// 32-bit words, each an integer or a pair of 16-bit integers.
struct Words {
  static constexpr int width = SVCCA_BITS / 32;
  WordRegister v;

  static Words load(const std::int32_t* p) {
    return {MM_WHOLE(loadu)(reinterpret_cast<const WordRegister*>(p))};
  }
  static Words all(std::int32_t x) { return {MM(set1_epi32)(x)}; }
  void store(std::int32_t* p) const { MM_WHOLE(storeu)(reinterpret_cast<WordRegister*>(p), v); }

  static Words nearest(Floats x) { return {MM(cvtps_epi32)(x.v)}; }
  [[nodiscard]] Floats to_floats() const { return {MM(cvtepi32_ps)(v)}; }

  template <int kBits>
  [[nodiscard]] Words left() const {
    return {MM(slli_epi32)(v, kBits)};
  }
  template <int kBits>
  [[nodiscard]] Words right() const {
    return {MM(srli_epi32)(v, kBits)};
  }
};

inline Words operator^(Words a, Words b) { return {MM_WHOLE(xor)(a.v, b.v)}; }
inline Words operator&(Words a, Words b) { return {MM_WHOLE (and)(a.v, b.v)}; }

// c + a.low × b.low + a.high × b.high in each word, wrapping on overflow. Given intrinsics, GCC
// reorders and copies the sums until a tile no longer fits the registers, at half the speed.
inline Words plus_pair_products(Words c, Words a, Words b) {
#if SVCCA_BITS == 256 && !defined(__GNUC__)
  c.v = MM(add_epi32)(c.v, MM(madd_epi16)(a.v, b.v));
#elif !defined(__GNUC__)
  c.v = _mm512_dpwssd_epi32(c.v, a.v, b.v);
#elif SVCCA_BITS == 512
  __asm__("vpdpwssd %2, %1, %0" : "+v"(c.v) : "v"(a.v), "v"(b.v));
#else
  WordRegister products;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
          : "+x"(c.v), "=&x"(products)
          : "x"(a.v), "x"(b.v));
#endif
  return c;
}

#undef MM
#undef MM_WHOLE

}  // namespace
}  // namespace svcca
