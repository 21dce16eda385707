// The reflection I − τuuᵀ that turns (head, tail) into (β, 0), where u = (1, scale × tail).
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): see kernels.hpp

namespace svcca {
namespace {

template <class T>
struct Reflector {
  T beta;
  T tau = 0;
  T scale = 0;

  // `rest` is the squared length of the tail. One near underflow is taken to be zero.
  Reflector(double head, double rest) : beta(static_cast<T>(head)) {
    if (rest < (sizeof(T) == 4 ? 1e-34 : 1e-290)) return;
    const double length = head > 0 ? -sqrt(head * head + rest) : sqrt(head * head + rest);
    beta = static_cast<T>(length);
    tau = static_cast<T>((length - head) / length);
    scale = static_cast<T>(1 / (head - length));
  }
};

}  // namespace
}  // namespace svcca
