#include "core/base/pages.hpp"

#include <new>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace svcca {
namespace {

constexpr std::align_val_t kAlignment{64};

#ifdef __linux__
constexpr Index kFewestMapped = Index{1024} * 1024;
constexpr Index kHuge = Index{2048} * 1024;

Index bytes_to_huge_page(const void* address) {
  return (kHuge - static_cast<Index>(reinterpret_cast<std::uintptr_t>(address) % kHuge)) % kHuge;
}

// Begins at a huge page, so that only the tail has small ones, and asks for those all at once. A
// fault for each would take as long as quantising a set does.
std::byte* map_pages(Index size) {
  const Index page = sysconf(_SC_PAGESIZE);
  const Index length = (size + page - 1) / page * page;
  void* mapped =
      mmap(nullptr, length + kHuge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const Index before = bytes_to_huge_page(mapped);
  std::byte* bytes = static_cast<std::byte*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(bytes + length, kHuge - before);
  advise_huge_pages(bytes, length);
#ifdef MADV_POPULATE_WRITE
  madvise(bytes + length / kHuge * kHuge, length % kHuge, MADV_POPULATE_WRITE);
#endif
  return bytes;
}
#endif

std::byte* obtain(Index size) {
#ifdef __linux__
  if (size >= kFewestMapped) return map_pages(size);
#endif
  return static_cast<std::byte*>(::operator new(size, kAlignment));
}

}  // namespace

void advise_huge_pages([[maybe_unused]] void* bytes, [[maybe_unused]] Index size) {
#if defined(__linux__) && defined(MADV_HUGEPAGE)
  const Index before = bytes_to_huge_page(bytes);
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
