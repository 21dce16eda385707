// Gathers the kernels into a table. Include it after one of the simd_*.hpp headers.
#pragma once

#include "kernels/columns.hpp"
#include "kernels/resolvent.hpp"
#include "kernels/small_gram.hpp"
#include "kernels/triangles.hpp"
#include "kernels/tridiagonalise.hpp"

#ifdef SVCCA_BITS
#include "kernels/integer_product.hpp"
#include "kernels/quantise.hpp"
#endif

namespace svcca {
namespace {

template <class T>
constexpr RealKernels<T> real_table() noexcept {
  return {triangle_table<T>(), add_moments<T>, centre<T, float>,
          centre<T, double>,   dot<T>,         tridiagonalise<T>};
}

// Constant, so that loading the library runs no code from this instruction set.
constexpr Kernels make_table(const char* name) noexcept {
  Kernels table{name,       real_table<float>(), real_table<double>(),
                small_gram, resolvent_traces,    nullptr,
                nullptr};
#ifdef SVCCA_BITS
  table.quantise = quantise;
  table.integer_product = integer_product;
#endif
  return table;
}

}  // namespace
}  // namespace svcca
