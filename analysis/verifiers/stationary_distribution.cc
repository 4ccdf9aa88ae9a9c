#include "analysis/verifiers/stationary_distribution.h"

#include <algorithm>

namespace gradplay {
namespace {

// Sorting is the main cost, so long paths are thinned and wide ones are sampled.
constexpr int64_t kMaxSampleCount = 128;
constexpr int64_t kMaxCoordinateCount = 32;

// Returns the samples of one coordinate, with one row for each path.
Matrix collect_coordinate(std::span<const Matrix> paths, int64_t coordinate) {
  const int64_t count = std::min(paths[0].rows(), kMaxSampleCount) / 2 * 2;
  Matrix values(paths.size(), count);
  for (size_t p = 0; p < paths.size(); ++p) {
    for (int64_t k = 0; k < count; ++k) {
      values(p, k) = paths[p](k * paths[p].rows() / count, coordinate);
    }
  }
  return values;
}

std::vector<double> sort_elements(const Matrix& values) {
  std::vector<double> sorted(values.data(), values.data() + values.size());
  std::ranges::sort(sorted);
  return sorted;
}

// Returns the square root of the variance of all ranks over that within half a path.
double compute_split_rhat(const Matrix& values) {
  const std::vector<double> sorted = sort_elements(values);
  if (sorted.back() - sorted.front() <= 1e-13 * std::abs(sorted.back())) return 1;
  const Matrix ranks = values.unaryExpr([&](double value) {
    const auto ties = std::ranges::equal_range(sorted, value);
    return static_cast<double>((ties.begin() - sorted.begin()) + (ties.end() - sorted.begin()));
  });
  const Eigen::Map<const Matrix> halves(ranks.data(), 2 * ranks.rows(), ranks.cols() / 2);
  return std::sqrt((ranks.array() - ranks.mean()).square().sum() /
                   (halves.colwise() - halves.rowwise().mean()).squaredNorm());
}

}  // namespace

double compute_median(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  std::ranges::sort(values);
  return values.empty() ? NAN : (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

Certificate verify_stationary_distribution(std::span<const Matrix> paths,
                                           const Tolerances& tolerances) {
  const int64_t size = paths[0].cols();
  Certificate certificate{.spread = Vector::Zero(size),
                          .low = Vector::Constant(size, INFINITY),
                          .high = Vector::Constant(size, -INFINITY)};
  Vector mean = Vector::Zero(size);
  for (const Matrix& path : paths) {
    if (!path.allFinite()) return {.reason = ReasonCode::kNotStationary};
    mean += path.colwise().mean() / static_cast<double>(paths.size());
    certificate.low = certificate.low.cwiseMin(path.colwise().minCoeff().transpose());
    certificate.high = certificate.high.cwiseMax(path.colwise().maxCoeff().transpose());
  }
  for (const Matrix& path : paths) {
    certificate.spread += (path.rowwise() - mean.transpose()).cwiseAbs2().colwise().mean();
  }
  certificate.spread = (certificate.spread / static_cast<double>(paths.size())).cwiseSqrt();

  if (!certificate.spread.allFinite()) return {.reason = ReasonCode::kNotStationary};

  double rhat = 1;
  const int64_t count = std::min(size, kMaxCoordinateCount);
  for (int64_t k = 0; k < count; ++k) {
    const int64_t i = k * size / count;
    // A coordinate that noise does not reach may still be converging.
    if (certificate.spread[i] <= tolerances.point_distance * certificate.spread.maxCoeff()) {
      continue;
    }
    const Matrix values = collect_coordinate(paths, i);
    const double median = sort_elements(values)[values.size() / 2];
    rhat = std::max(
        {rhat, compute_split_rhat(values), compute_split_rhat((values.array() - median).abs())});
  }
  if (!certificate.require(
          test_at_most("split R-hat of the sample paths", rhat, tolerances.mixing))) {
    return certificate.reject(ReasonCode::kNotStationary);
  }
  certificate.kind = OutcomeKind::kStationary;
  certificate.reason = ReasonCode::kStationaryDistribution;
  certificate.distribution = {.mean = mean};
  return certificate;
}

double measure_tail_weight(std::span<const Matrix> paths, const Vector& point) {
  double max_ratio = 1;
  const int64_t count = std::min<int64_t>(point.size(), kMaxCoordinateCount);
  for (int64_t k = 0; k < count; ++k) {
    const int64_t i = k * point.size() / count;
    std::vector<double> distances =
        sort_elements((collect_coordinate(paths, i).array() - point[i]).abs());
    // A boundary can hold a coordinate exactly.
    std::erase_if(distances,
                  [&](double distance) { return distance <= 1e-13 * std::abs(point[i]); });
    if (distances.empty()) continue;
    const Vector ratios = to_vector(distances) / distances[distances.size() / 2];
    max_ratio = std::max(max_ratio, std::sqrt(ratios.cwiseAbs2().mean()));
  }
  return std::min(max_ratio, 1e300);
}

}  // namespace gradplay
