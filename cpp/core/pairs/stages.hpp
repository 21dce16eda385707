// Where the time goes, summed over threads, for the benchmark to report.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace svcca {

enum class Stage : std::uint8_t { kProduct, kGram, kReduction, kQuadrature, kSvd, kOther };
constexpr std::array kStageNames{"product", "gram", "reduction", "quadrature", "svd", "other"};

class StageClock {
 public:
  std::array<double, kStageNames.size()> seconds{};

  void start() { last_ = Clock::now(); }

  // Charges the time since the last lap, or since start, to a stage.
  void lap(Stage stage) {
    const auto now = Clock::now();
    seconds[static_cast<std::size_t>(stage)] += std::chrono::duration<double>(now - last_).count();
    last_ = now;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_;
};

}  // namespace svcca
