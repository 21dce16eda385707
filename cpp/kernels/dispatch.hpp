// Which kernels this processor can run, and which are in use.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "kernels/kernels.hpp"

namespace svcca {

// The tables that this processor can run, fastest first.
std::vector<const Kernels*> supported_kernels();

// The table in use: the fastest, unless use_kernels chose another.
const Kernels& kernels();

// Throws std::invalid_argument if this processor cannot run the named table.
void use_kernels(const std::string& name);

template <class T>
const RealKernels<T>& real_kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return kernels().f32;
  } else {
    return kernels().f64;
  }
}

}  // namespace svcca
