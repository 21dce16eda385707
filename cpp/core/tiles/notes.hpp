// What an operand of a tiled form keeps in `extra`: a few numbers about its kernel, and then some
// columns with an entry for each place.
#pragma once

#include <array>

#include "core/pairs/operand.hpp"
#include "core/tiles/parts.hpp"

namespace svcca {

enum class Noted : std::uint8_t {
  kLengths,  // each sample's squared length
  kShares,   // centring takes share i + share j from entry (i, j)
  kNoise,    // the variance σ² of the errors in each sample's integers, at most
  kRowSums,  // a column for each subset: the kernel's row sums within that subset
};

// The columns that an operand has room for.
struct NotedColumns {
  bool lengths = false;
  bool shares = false;
  bool noise = false;
  Index row_sums = 0;

  // Where each kind begins, and where the last ends.
  [[nodiscard]] constexpr std::array<Index, 5> starts() const {
    const Index at_shares = lengths ? 1 : 0;
    const Index at_noise = at_shares + (shares ? 1 : 0);
    const Index at_row_sums = at_noise + (noise ? 1 : 0);
    return {0, at_shares, at_noise, at_row_sums, at_row_sums + row_sums};
  }
};

struct KernelNotes {
  Index samples = 0;
  Index places = 0;  // the samples, and the padding between their parts
  std::array<Index, 5> column_starts{};
  Index holds_tiles = 0;   // 1 if P is the finished tiles of the kernel, and not the set
  Index terms = 0;         // in an entry of a linear kernel: the features, and their copies
  double rate = 0;         // of a Gaussian kernel, exp(−rate × d²)
  double taken = 0;        // how much U-centring lowers the kernel's squared norm off the diagonal
  double usual_noise = 0;  // in the kernel form, a σ² that few samples pass
  double rounding = 0;     // the relative error of the set's products with itself
  std::array<double, kMostSubsets> own{};  // in the feature form, ‖XᵀX‖² for each subset

  [[nodiscard]] bool has(Noted kind) const {
    const auto at = static_cast<std::size_t>(kind);
    return column_starts[at + 1] > column_starts[at];
  }
};

constexpr Index kNoteEntries = sizeof(KernelNotes) / sizeof(double);

inline KernelNotes& notes_of(const Draft& draft) {
  return *reinterpret_cast<KernelNotes*>(draft.extra().data);
}

inline const KernelNotes& notes_of(const Operand& operand) {
  return *reinterpret_cast<const KernelNotes*>(operand.extra().data);
}

// The first column of a kind.
template <class DraftOrOperand>
auto* noted(const DraftOrOperand& p, Noted kind) {
  const KernelNotes& notes = notes_of(p);
  const Index column = notes.column_starts[static_cast<std::size_t>(kind)];
  return p.extra().data + kNoteEntries + column * notes.places;
}

// A draft of this shape, with its notes and columns set to zero.
inline Draft draft_with_notes(OperandHeader shape, Index samples, Index places,
                              NotedColumns columns) {
  shape.extra_rows = kNoteEntries + columns.starts().back() * places;
  shape.extra_cols = 1;
  Draft draft(shape);
  fill(draft.extra(), 0.0);
  new (draft.extra().data) KernelNotes{samples, places, columns.starts()};
  return draft;
}

template <class T>
constexpr Storage kStorageOf = std::is_same_v<T, float> ? Storage::kFloat32 : Storage::kFloat64;

// The same for a kernel's tiles, which make one long column of P.
template <class T>
Draft draft_of_tiles(Index entries, Index samples, Index places, NotedColumns columns) {
  Draft draft = draft_with_notes(shaped(kStorageOf<T>, entries, 1), samples, places, columns);
  notes_of(draft).holds_tiles = 1;
  return draft;
}

// The bytes of the header, the notes and the columns.
constexpr double note_bytes(Index places, NotedColumns columns) {
  const Index entries = kNoteEntries + columns.starts().back() * places;
  return static_cast<double>(Operand::kHeaderBytes + 8 * padded(entries));
}

}  // namespace svcca
