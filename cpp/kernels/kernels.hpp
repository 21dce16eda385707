// The table of kernels for one instruction set, and the choice among tables at run time.
//
// Each kernel is written once, over the vector types of simd_*.hpp, in the header named beside it
// below. avx512.cpp, avx2.cpp and portable.cpp compile them in an unnamed namespace. Those files
// must call no inline function or template with external linkage (nothing from <algorithm> or
// <cmath>'s overloads): the linker keeps one copy of it, which might be the AVX one.
#pragma once

#include <cstddef>
#include <cstdint>

namespace svcca {

using Index = std::ptrdiff_t;

// Columns in a panel of the 16-bit layout; also the padding that every vector width divides.
constexpr Index kPanel = 16;

// Nodes of the quadrature in resolvent.hpp.
constexpr Index kNodes = 64;

// A block of rows of a matrix, in 16-bit integers.
//
//   words[(panel × pairs + p) × 16 + c] holds rows 2p (low half) and 2p + 1 (high half) of
//   column 16 × panel + c; an entry's value is its integer times steps[column].
struct QuantisedBlock {
  const std::int32_t* words;
  const float* steps;
  Index pairs;
  Index cols;
};

// Feature j of a sample x becomes (x × unit[j] − pivot[j] − shift[j]) × gain[j].
struct ColumnMap {
  const double* unit;
  const double* pivot;
  const double* shift;
  const double* gain;
};

// `count` rows of `cols` contiguous entries, `stride` entries apart.
template <class T>
struct Rows {
  const T* data;
  Index count;
  Index cols;
  Index stride;
};

// Vectors on each side of a tile of dot products.
constexpr int kDotTile = 4;

// triangles.hpp
template <class T>
struct TriangleKernels {
  void (*add_dots)(const T* const* a, const T* const* b, Index first, Index count, double* sums);
  Index (*to_squared_distances)(T* x, Index count, const double* lengths, double own,
                                double nearness);
  void (*to_roots)(T* x, Index count);
  void (*to_gaussians)(T* x, Index count, double rate);
  double (*add_column)(const T* x, Index count, double* sums);
  void (*shift_column)(T* x, Index count, const double* shares, double own, double gain);
};

template <class T>
struct RealKernels {
  TriangleKernels<T> triangles;
  // columns.hpp
  void (*add_moments)(Rows<T> x, ColumnMap map, double* sums, double* squares);
  void (*centre_to_float)(Rows<T> x, ColumnMap map, float* out, Index stride);
  void (*centre_to_double)(Rows<T> x, ColumnMap map, double* out, Index stride);
  double (*dot)(const T* a, const T* b, Index count);
  // tridiagonalise.hpp
  void (*tridiagonalise)(T* a, Index order, Index stride, T* work, double* diagonal,
                         double* off_diagonal, T* tau);
};

struct Kernels {
  const char* name;
  RealKernels<float> f32;
  RealKernels<double> f64;
  // small_gram.hpp
  void (*small_gram)(const double* m, Index rows, Index cols, Index stride, double* gram);
  // resolvent.hpp
  bool (*resolvent_traces)(const double* diagonal, const double* off_squared, Index order,
                           const double* shifts, double* traces);
  // quantise.hpp and integer_product.hpp; null where BLAS in float32 is as fast
  void (*quantise)(Rows<float> x, std::uint32_t seed, std::int32_t* words, float* steps,
                   float* squares);
  void (*integer_product)(QuantisedBlock a, QuantisedBlock b, bool upper, bool add, float* c,
                          Index stride);
};

extern const Kernels kPortableKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;

}  // namespace svcca
