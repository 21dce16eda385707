// A loop unrolled at compile time, so that arrays of vectors indexed by it stay in registers.
#pragma once

#include <utility>

#ifdef _MSC_VER
#define SVCCA_INLINE __forceinline
#else
#define SVCCA_INLINE inline __attribute__((always_inline))
#endif

namespace svcca {
namespace {

template <class Body, int... kIndices>
SVCCA_INLINE void unroll_over(const Body& body, std::integer_sequence<int, kIndices...> /*all*/) {
  (body(kIndices), ...);
}

template <int kCount, class Body>
SVCCA_INLINE void unroll(const Body& body) {
  unroll_over(body, std::make_integer_sequence<int, kCount>{});
}

}  // namespace
}  // namespace svcca
