#include "core/base/pages.hpp"

#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace svcca {
namespace {

constexpr std::align_val_t kAlignment{64};

#ifdef __linux__
constexpr Index kFewestMapped = Index{1024} * 1024;
#endif

std::byte* obtain(Index size) {
#ifdef __linux__
  if (size >= kFewestMapped) {
    void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    advise_huge_pages(mapped, size);
    return static_cast<std::byte*>(mapped);
  }
#endif
  return static_cast<std::byte*>(::operator new(size, kAlignment));
}

}  // namespace

void advise_huge_pages([[maybe_unused]] void* bytes, [[maybe_unused]] Index size) {
#ifdef MADV_HUGEPAGE
  constexpr Index kHuge = Index{2048} * 1024;
  const Index before =
      (kHuge - static_cast<Index>(reinterpret_cast<std::uintptr_t>(bytes) % kHuge)) % kHuge;
  if (size - before >= kHuge) {
    madvise(static_cast<std::byte*>(bytes) + before, (size - before) / kHuge * kHuge,
            MADV_HUGEPAGE);
  }
#endif
}

Pages::Pages(Index size) : bytes_(obtain(size), Release{size}) {}

void Pages::Release::operator()(std::byte* bytes) const {
#ifdef __linux__
  if (size >= kFewestMapped) {
    munmap(bytes, size);
    return;
  }
#endif
  ::operator delete(bytes, kAlignment);
}

}  // namespace svcca
