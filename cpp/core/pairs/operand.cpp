#include "core/pairs/operand.hpp"

#include <cstring>
#include <stdexcept>

namespace svcca {

static_assert(sizeof(OperandHeader) <= Operand::kHeaderBytes);

Index OperandHeader::bytes() const {
  const Operand layout(*this, nullptr);
  const Index before = layout.payload_offset();
  if (storage == Storage::kInt16) {
    return before + 4 * (layout.blocks() + ceil_div(samples, 2)) * padded(columns);
  }
  return before + (storage == Storage::kFloat32 ? 4 : 8) * samples * columns;
}

OperandHeader shaped(Storage storage, Index samples, Index columns) {
  OperandHeader header;
  header.storage = storage;
  header.samples = samples;
  header.columns = columns;
  return header;
}

Operand open_operand(const std::byte* bytes, Index size) {
  OperandHeader h;
  if (size >= Operand::kHeaderBytes) std::memcpy(&h, bytes, sizeof h);
  const auto fits = [size](Index rows, Index cols) {
    return rows >= 0 && cols >= 0 && rows <= size && cols <= size / std::max<Index>(rows, 1);
  };
  const bool sound = h.version == kOperandVersion && h.storage >= Storage::kFloat64 &&
                     h.storage <= Storage::kInt16 && h.samples > 0 && h.columns > 0 &&
                     h.chosen_block_rows >= 0 && h.chosen_block_rows % 2 == 0 &&
                     fits(h.samples, h.columns) && fits(h.extra_rows, h.extra_cols) &&
                     h.bytes() == size && reinterpret_cast<std::uintptr_t>(bytes) % 8 == 0;
  if (!sound) throw std::invalid_argument("a prepared set is damaged, or from another version");
  return {h, bytes};
}

Draft Draft::copy_of(const Operand& operand) {
  Draft copy(operand);
  std::memcpy(copy.extra().data, operand.extra().data, operand.bytes() - kHeaderBytes);
  return copy;
}

Pages Draft::finish() && {
  // The gaps are cleared too, so that equal operands have equal bytes.
  const Index extra_end = kHeaderBytes + extra_rows * extra_cols * Index{sizeof(double)};
  std::fill(memory_.data(), memory_.data() + kHeaderBytes, std::byte{});
  std::fill(memory_.data() + extra_end, memory_.data() + payload_offset(), std::byte{});
  std::memcpy(memory_.data(), static_cast<const OperandHeader*>(this), sizeof(OperandHeader));
  return std::move(memory_);
}

}  // namespace svcca
