// Vectors as small arrays, which compilers turn into SSE2 or NEON.
#pragma once

#include "kernels/kernels.hpp"

namespace svcca {
namespace {

constexpr int kRegisters = 16;

template <class T>
struct Vec {
  static constexpr int width = 16 / sizeof(T);
  T lane[width];

  template <class Function>
  static Vec each(Function value) {
    Vec out;
    for (int i = 0; i < width; ++i) out.lane[i] = value(i);
    return out;
  }
  template <class Source>
  static Vec load(const Source* p) {
    return each([p](int i) { return static_cast<T>(p[i]); });
  }
  static Vec all(T x) {
    return each([x](int) { return x; });
  }
  void store(T* p) const {
    for (int i = 0; i < width; ++i) p[i] = lane[i];
  }
  [[nodiscard]] T sum() const {
    T total = 0;
    for (int i = 0; i < width; ++i) total += lane[i];
    return total;
  }
  friend Vec operator+(Vec a, Vec b) {
    return each([&](int i) { return a.lane[i] + b.lane[i]; });
  }
  friend Vec operator*(Vec a, Vec b) {
    return each([&](int i) { return a.lane[i] * b.lane[i]; });
  }
  friend Vec operator/(Vec a, Vec b) {
    return each([&](int i) { return a.lane[i] / b.lane[i]; });
  }
  friend Vec plus_product(Vec c, Vec a, Vec b) { return c + a * b; }
  friend Vec minus_product(Vec c, Vec a, Vec b) {
    return each([&](int i) { return c.lane[i] - a.lane[i] * b.lane[i]; });
  }
  friend Vec lesser(Vec a, Vec b) {
    return each([&](int i) { return a.lane[i] < b.lane[i] ? a.lane[i] : b.lane[i]; });
  }
};

}  // namespace
}  // namespace svcca
