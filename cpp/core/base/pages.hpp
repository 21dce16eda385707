// Memory for bytes that outlive the work that made them, aligned to a cache line.
//
// Large runs come straight from the system. On the heap, each operand would settle in the hole left
// by some work space and spoil the rest of it, which nearly doubles the memory of a large study.
#pragma once

#include <cstddef>
#include <memory>

#include "kernels/kernels.hpp"

namespace svcca {

// Asks the system to back a large run with huge pages, which spares most of its faults.
void advise_huge_pages(void* bytes, Index size);

class Pages {
 public:
  Pages() = default;
  explicit Pages(Index size);

  [[nodiscard]] std::byte* data() const { return bytes_.get(); }
  [[nodiscard]] Index size() const { return bytes_.get_deleter().size; }

 private:
  struct Release {
    Index size;
    void operator()(std::byte* bytes) const;
  };

  std::unique_ptr<std::byte, Release> bytes_{nullptr, Release{0}};
};

}  // namespace svcca
