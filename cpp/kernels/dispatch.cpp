#include "kernels/dispatch.hpp"

#include <atomic>
#include <stdexcept>

#if defined(SVCCA_X86) && defined(_MSC_VER)
#include <immintrin.h>
#include <intrin.h>
#elif defined(SVCCA_X86)
#include <cpuid.h>
#endif

namespace svcca {
namespace {

#ifdef SVCCA_X86
struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

Leaf cpuid(unsigned leaf) {
  Leaf out;
#ifdef _MSC_VER
  int r[4];
  __cpuidex(r, static_cast<int>(leaf), 0);
  out = {unsigned(r[0]), unsigned(r[1]), unsigned(r[2]), unsigned(r[3])};
#else
  __cpuid_count(leaf, 0, out.eax, out.ebx, out.ecx, out.edx);
#endif
  return out;
}

// The registers that the operating system saves on a context switch.
unsigned saved_registers() {
#ifdef _MSC_VER
  return static_cast<unsigned>(_xgetbv(0));
#else
  unsigned low = 0;
  unsigned high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

bool has(unsigned word, unsigned bits) { return (word & bits) == bits; }

bool runs_avx2() {
  constexpr unsigned kFmaOsxsaveAvx = 1U << 12U | 1U << 27U | 1U << 28U;
  constexpr unsigned kAvx2 = 1U << 5U;
  constexpr unsigned kXmmYmm = 0x6;
  return cpuid(0).eax >= 7 && has(cpuid(1).ecx, kFmaOsxsaveAvx) &&
         has(saved_registers(), kXmmYmm) && has(cpuid(7).ebx, kAvx2);
}

bool runs_avx512() {
  constexpr unsigned kFDqBwVl = 1U << 16U | 1U << 17U | 1U << 30U | 1U << 31U;
  constexpr unsigned kVnni = 1U << 11U;
  constexpr unsigned kMasksZmm = 0xe0;
  return runs_avx2() && has(saved_registers(), kMasksZmm) && has(cpuid(7).ebx, kFDqBwVl) &&
         has(cpuid(7).ecx, kVnni);
}
#endif

std::atomic<const Kernels*>& chosen() {
  static std::atomic<const Kernels*> table{supported_kernels().front()};
  return table;
}

}  // namespace

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> tables;
#ifdef SVCCA_X86
  if (runs_avx512()) tables.push_back(&kAvx512Kernels);
  if (runs_avx2()) tables.push_back(&kAvx2Kernels);
#endif
  tables.push_back(&kPortableKernels);
  return tables;
}

const Kernels& kernels() { return *chosen().load(std::memory_order_relaxed); }

void use_kernels(const std::string& name) {
  std::string names;
  for (const Kernels* table : supported_kernels()) {
    if (name == table->name) {
      chosen() = table;
      return;
    }
    names += (names.empty() ? "" : ", ") + std::string(table->name);
  }
  throw std::invalid_argument("this processor runs the kernels " + names + ", not '" + name + "'");
}

}  // namespace svcca
