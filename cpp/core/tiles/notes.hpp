// What an operand of a tiled form keeps in `extra`: a few numbers about its kernel, and then some
// columns with an entry for each place.
#pragma once

#include <array>

#include "core/pairs/operand.hpp"
#include "core/tiles/parts.hpp"

namespace svcca {

struct KernelNotes {
  Index samples = 0;
  Index places = 0;        // the samples, and the padding between their parts
  Index holds_tiles = 0;   // 1 if P is the finished tiles of the kernel, and not the set
  double rate = 0;         // of a Gaussian kernel, exp(−rate × d²)
  double taken = 0;        // how much the centring lowers the kernel's squared norm
  double usual_noise = 0;  // in the kernel form, a σ² that few samples pass
  double rounding = 0;     // the relative error of `own`
  std::array<double, kMostSubsets> own{};  // in the feature form, ‖XᵀX‖² for each subset
};

// The columns. An operand has only as many of them as it needs.
constexpr Index kLengthColumn = 0;  // each sample's squared length
constexpr Index kShareColumn = 1;   // centring takes share i + share j from entry (i, j)
constexpr Index kRowSumColumn = 1;  // with parts, in its place: the row sums within each subset

constexpr Index kNoteEntries = sizeof(KernelNotes) / sizeof(double);

// A draft of this shape, with room for the notes and for some columns.
inline Draft draft_with_notes(OperandHeader shape, Index samples, Index places, Index columns) {
  shape.extra_rows = kNoteEntries + columns * places;
  shape.extra_cols = 1;
  Draft draft(shape);
  fill(draft.extra(), 0.0);
  new (draft.extra().data) KernelNotes{samples, places};
  return draft;
}

inline KernelNotes& notes_of(const Draft& draft) {
  return *reinterpret_cast<KernelNotes*>(draft.extra().data);
}

inline const KernelNotes& notes_of(const Operand& operand) {
  return *reinterpret_cast<const KernelNotes*>(operand.extra().data);
}

template <class DraftOrOperand>
auto* noted_column(const DraftOrOperand& p, Index column) {
  return p.extra().data + kNoteEntries + column * notes_of(p).places;
}

// The bytes of the header, the notes and some columns.
constexpr double note_bytes(Index places, Index columns) {
  return static_cast<double>(Operand::kHeaderBytes + 8 * padded(kNoteEntries + columns * places));
}

}  // namespace svcca
