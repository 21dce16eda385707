#include "core/sets/distances.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "kernels/dispatch.hpp"

namespace svcca {
namespace {

// Squared distances from one sample, by subtraction.
class Ruler {
 public:
  explicit Ruler(const Points& points) : points_(points), two_(points.features(), 2) {}

  void start_at(Index sample) { points_.load<double>(0, sample, two_.columns(0, 1)); }

  double to(Index sample) {
    points_.load<double>(0, sample, two_.columns(1, 1));
    double* gap = two_.col(1);
    std::transform(gap, gap + two_.rows, two_.col(0), gap, std::minus<>());
    return kernels().f64.dot(gap, gap, two_.rows);
  }

 private:
  const Points& points_;
  Matrix<double> two_;
};

// False if more than `most_close` pairs would have to be subtracted.
template <class T>
bool fill_distances(const Points& points, Triangle<T> out, double nearness, Index most_close,
                    const Job& job) {
  const std::vector<double> lengths = inner_products(points, out, job);
  std::vector<Index> close(out.order);
  for_each_column(out, job, [&](T* column, Index j) {
    close[j] = real_kernels<T>().triangles.to_squared_distances(column, j, lengths.data(),
                                                                lengths[j], nearness);
    column[j] = 0;
  });
  if (std::accumulate(close.begin(), close.end(), Index{0}) > most_close) return false;
  for_each_column(out, job, [&](T* column, Index j) {
    if (close[j] == 0) return;
    job.throw_if_cancelled();
    Ruler ruler(points);
    ruler.start_at(j);
    for (Index i = 0; i < j; ++i) {
      if (column[i] < 0) column[i] = static_cast<T>(ruler.to(i));
    }
  });
  return true;
}

// The same places every time, and with every standard library.
class Picker {  // NOLINT(bugprone-random-generator-seed)
 public:
  Index below(Index count) {
    return static_cast<Index>(random_() % static_cast<std::uint64_t>(count));
  }

  // Two different samples, the lower first.
  std::pair<Index, Index> pair(Index samples) {
    const Index i = below(samples);
    const Index j = (i + 1 + below(samples - 1)) % samples;
    return {std::min(i, j), std::max(i, j)};
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace

void squared_distances(const Points& points, Triangle<double> out, const Job& job) {
  fill_distances(points, out, 0x1p-10, triangle_size(out.order), job);
}

std::optional<DistanceError> squared_distances(const Points& points, Triangle<float> out,
                                               const Job& job) {
  constexpr Index kChecks = 128;
  if (!fill_distances(points, out, 0x1p-5, triangle_size(out.order) / 32, job)) return std::nullopt;
  Picker picker;
  Ruler ruler(points);
  DistanceError sum{0, 0};
  for (Index check = 0; check < kChecks; ++check) {
    const auto [other, j] = picker.pair(out.order);
    const float* column = out.col(j);
    const auto squared_error = [&](Index i) {
      const double truth = ruler.to(i);
      return column[i] == truth ? 0 : std::pow(column[i] / truth - 1, 2);
    };
    ruler.start_at(j);
    sum.typical += squared_error(other);
    sum.nearest += squared_error(std::min_element(column, column + j) - column);
  }
  return DistanceError{std::sqrt(sum.typical / kChecks), std::sqrt(sum.nearest / kChecks)};
}

// A sample brackets the median, so that only the entries inside the bracket are copied.
template <class T>
double median_above_diagonal(Triangle<T> a) {
  constexpr Index kSample = 8192;
  constexpr Index kMargin = 200;  // 4.4 standard deviations of the median's place in the sample
  constexpr T kEndless = std::numeric_limits<T>::infinity();
  const Index count = triangle_size(a.order - 1);
  const auto within = [&](T low, T high) -> std::optional<double> {
    std::vector<T> inside;
    std::vector<T> some(a.order);
    Index under = 0;
    for (Index j = 1; j < a.order; ++j) {
      const Index kept =
          real_kernels<T>().triangles.keep_between(a.col(j), j, low, high, some.data(), &under);
      inside.insert(inside.end(), some.begin(), some.begin() + kept);
    }
    const Index upper = count / 2 - under;
    if ((count - 1) / 2 < under || upper >= static_cast<Index>(inside.size())) return std::nullopt;
    const auto middle = inside.begin() + upper;
    std::nth_element(inside.begin(), middle, inside.end());
    return (double{*middle} +
            (count % 2 == 1 ? *middle : *std::max_element(inside.begin(), middle))) /
           2;
  };
  if (count > 4 * kSample) {
    Picker picker;
    std::vector<T> sample(kSample);
    for (T& value : sample) {
      const auto [i, j] = picker.pair(a.order);
      value = a.col(j)[i];
    }
    const auto low = sample.begin() + kSample / 2 - kMargin;
    std::nth_element(sample.begin(), low, sample.end());
    std::nth_element(low + 1, low + 2 * kMargin, sample.end());
    if (const auto median = within(*low, low[2 * kMargin])) return *median;
  }
  return within(-kEndless, kEndless).value_or(0);
}

template double median_above_diagonal(Triangle<float>);
template double median_above_diagonal(Triangle<double>);

}  // namespace svcca
