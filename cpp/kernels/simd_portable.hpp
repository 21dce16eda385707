// Vectors of 16 bytes that any compiler can build: SSE2 or NEON with GCC and Clang, else arrays.
#pragma once

#include <cstring>

#include "kernels/kernels.hpp"

#if defined(__aarch64__) && defined(__GNUC__)
#define SVCCA_NEON
#include "kernels/simd_neon.hpp"
#endif

namespace svcca {
namespace {

#ifndef SVCCA_NEON
constexpr int kRegisters = 16;
#endif

template <class T>
struct Vec {
  static constexpr int width = 16 / sizeof(T);

#ifdef __GNUC__
  using Lanes [[gnu::vector_size(16)]] = T;
  Lanes lane;
#define SVCCA_LANEWISE(op) \
  friend Vec operator op(Vec a, Vec b) { return {a.lane op b.lane}; }
#else
  using Lanes = T[width];
  Lanes lane;
#define SVCCA_LANEWISE(op)                                      \
  friend Vec operator op(Vec a, Vec b) {                        \
    return each([&](int i) { return a.lane[i] op b.lane[i]; }); \
  }
#endif
  SVCCA_LANEWISE(+)
  SVCCA_LANEWISE(-)
  SVCCA_LANEWISE(*)
  SVCCA_LANEWISE(/)
#undef SVCCA_LANEWISE

  static Vec of(const Lanes& lanes) {
    Vec out{};
    std::memcpy(&out.lane, &lanes, sizeof out.lane);
    return out;
  }
  // The lanes are given all at once. Set in a loop, a broadcast can take GCC ten instructions.
  template <class Function>
  static Vec each(Function value) {
    if constexpr (width == 2) {
      return of(Lanes{value(0), value(1)});
    } else {
      return of(Lanes{value(0), value(1), value(2), value(3)});
    }
  }
  template <class Source>
  static Vec load(const Source* p) {
    return each([p](int i) { return static_cast<T>(p[i]); });
  }
  static Vec load(const T* p) {
    Vec out{};
    std::memcpy(&out.lane, p, sizeof out.lane);
    return out;
  }
  static Vec all(T x) {
    return each([x](int) { return x; });
  }
  void store(T* p) const { std::memcpy(p, &lane, sizeof lane); }
  [[nodiscard]] T sum() const {
    T total = 0;
    for (int i = 0; i < width; ++i) total += lane[i];
    return total;
  }
#ifdef SVCCA_NEON
  friend Vec plus_product(Vec c, Vec a, Vec b) { return {fused_add(c.lane, a.lane, b.lane)}; }
  friend Vec minus_product(Vec c, Vec a, Vec b) { return {fused_subtract(c.lane, a.lane, b.lane)}; }
#else
  friend Vec plus_product(Vec c, Vec a, Vec b) { return c + a * b; }
  friend Vec minus_product(Vec c, Vec a, Vec b) { return c - a * b; }
#endif
  friend void interleave(Vec a, Vec b, Vec& low, Vec& high) {
    low = each([&](int i) { return (i % 2 == 0 ? a : b).lane[i / 2]; });
    high = each([&](int i) { return (i % 2 == 0 ? a : b).lane[(width + i) / 2]; });
  }
  friend Vec lesser(Vec a, Vec b) {
    return each([&](int i) { return a.lane[i] < b.lane[i] ? a.lane[i] : b.lane[i]; });
  }
};

}  // namespace
}  // namespace svcca
