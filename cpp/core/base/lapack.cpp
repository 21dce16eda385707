#include "core/base/lapack.hpp"

#include <limits>
#include <utility>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "svcca passes integers to LAPACK in a way that needs a little-endian machine"
#endif

namespace svcca::lapack {
namespace {

struct Library {
  std::unordered_map<std::string, Address> routines;
  int bits = 64;
};

Library& library() {
  // Never destroyed: a worker may still be in LAPACK while the process exits.
  static auto* const instance = new Library();
  return *instance;
}

}  // namespace

void bind(std::unordered_map<std::string, Address> routines) {
  library().routines = std::move(routines);
  // This length is 1 to a library that reads 32 bits, and negative to one that reads 64.
  const Int length = 1 - Int{1ULL << 32U};
  double probe = 1;
  Routine<double>("scal")(length, 2.0, &probe, Int{1});
  library().bits = probe == 2 ? 32 : 64;
}

int integer_bits() { return library().bits; }

Address address_of(const std::string& name) {
  const auto found = library().routines.find(name);
  if (found == library().routines.end()) throw LinearAlgebraError("SciPy does not export " + name);
  return found->second;
}

bool fits(Int value) {
  return value <= std::numeric_limits<std::int32_t>::max() || library().bits == 64;
}

void require_fits(Int value) {
  if (!fits(value)) {
    throw std::length_error("a size of " + std::to_string(value) +
                            " is too large for this SciPy's 32-bit LAPACK");
  }
}

}  // namespace svcca::lapack
