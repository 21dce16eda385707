#include "core/pairs/encode.hpp"

#include <cmath>
#include <utility>

#include "core/base/tolerances.hpp"
#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

// Whether two sets with this much noise would keep within their share of the tolerance.
bool quiet_enough(PerColumn noise, double mass) {
  return kDeviations * std::sqrt(2 * noise.weighted(mass)) <= kQuantisationShare * mass;
}

// The noise of columns of equal length spread evenly over the samples: no P can do better.
PerColumn least_noise(Index samples, Index columns, double mass) {
  const auto rows = static_cast<double>(std::min(samples, quantised_block_rows(samples)));
  const double sum = mass * rows / static_cast<double>(samples) * 0x1p-31 / 4;
  return {sum, sum / static_cast<double>(columns)};
}

FastEncoding to_int16(Index samples, Index columns, const BlockSource<float>& source) {
  FastEncoding out{Draft(shaped(Storage::kInt16, samples, columns)), std::vector<double>(columns)};
  const Index size = quantised_block_rows(samples);
  std::vector<float> squares(padded(columns));
  std::vector<double> noise(columns);
  source([&](Index first, ConstView<float> block) {
    for (Index at = 0; at < block.cols; at += size) {
      const Index index = (first + at) / size;
      quantise_block(block.columns(at, std::min(size, block.cols - at)), index,
                     out.draft.words(index), out.draft.steps(index), squares.data(), noise.data());
      for (Index j = 0; j < columns; ++j) out.squared_lengths[j] += squares[j];
    }
  });
  for (const double variance : noise) out.draft.noise.include(variance);
  return out;
}

FastEncoding to_float32(Index samples, Index columns, const BlockSource<float>& source) {
  FastEncoding out{Draft(shaped(Storage::kFloat32, samples, columns)),
                   std::vector<double>(columns)};
  source([&, lengths = out.squared_lengths.data()](Index first, ConstView<float> block) {
    copy(block, out.draft.dense<float>().columns(first, block.cols));
    for (Index i = 0; i < block.cols; ++i) {
      for (Index j = 0; j < columns; ++j) lengths[j] += double{block(j, i)} * block(j, i);
    }
  });
  return out;
}

}  // namespace

void quantise_block(ConstView<float> block, Index index, std::int32_t* words, float* steps,
                    float* squares, double* noise) {
  kernels().quantise({block.data, block.cols, block.rows, block.stride},
                     static_cast<std::uint32_t>(index), words, steps, squares);
  // An error with mean zero inside an interval one step wide has at most this variance.
  for (Index j = 0; j < block.rows; ++j) noise[j] = std::max(noise[j], 0.25 * steps[j] * steps[j]);
}

Draft encode_exact(Index samples, Index columns, const BlockSource<double>& source) {
  Draft draft(shaped(Storage::kFloat64, samples, columns));
  source([&](Index first, ConstView<double> block) {
    copy(block, draft.dense<double>().columns(first, block.cols));
  });
  return draft;
}

FastEncoding encode_fast(Index samples, Index columns, double mass,
                         const BlockSource<float>& source) {
  if (kernels().quantise != nullptr && quiet_enough(least_noise(samples, columns, mass), mass)) {
    FastEncoding out = to_int16(samples, columns, source);
    if (quiet_enough(out.draft.noise, mass)) return out;
  }
  return to_float32(samples, columns, source);
}

BlockSource<float> narrowed(BlockSource<double> source) {
  return [source = std::move(source)](const BasisSink<float>& sink) {
    Matrix<float> narrow;
    source([&](Index first, ConstView<double> block) {
      copy(block, narrow.reshape_padded(block.rows, block.cols));
      sink(first, narrow);
    });
  };
}

}  // namespace svcca
