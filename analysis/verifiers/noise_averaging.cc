#include "analysis/verifiers/noise_averaging.h"

#include <algorithm>

#include "analysis/dynamics/orbit_batch.h"
#include "analysis/verifiers/stationary_distribution.h"

namespace gradplay {
namespace {

// A step of 1/n is still resolved to four digits in the later round.
constexpr double kEarlierRound = 1e8;
constexpr double kLaterRound = 1e12;
constexpr int64_t kSegmentCount = 256;
// A mean of 128 segments varies 11 times less than one segment if the variance is finite, and no
// less if the noise has no mean.
constexpr double kMinAveragingGain = 3.3;

// For each coordinate, in velocity.
struct DriftMeasurement {
  Vector bias, bias_error;
  Vector mean_drift;
  Vector segment_dispersion, half_dispersion;  // median differences of two segments, and two halves
  double step = 0;
};

DriftMeasurement measure_drift(const DynamicalSystem& system, const AveragingQuery& query,
                               double round) {
  const int64_t segment_length = query.round_count / kSegmentCount;
  const int64_t size = query.scale.size();
  DriftMeasurement result{.mean_drift = Vector::Zero(size), .step = query.get_step(round)};
  std::vector<Vector> states = query.states;
  for (Vector& state : states) state[DynamicalSystem::kClockIndex] = round;
  const auto path_count = static_cast<double>(states.size());
  std::vector<Matrix> residuals(states.size(), Matrix(kSegmentCount, size));
  for_each_batch(system, states, [&](OrbitBatch& batch, size_t first_index) {
    batch.advance(query.round_count / 8);  // the memory of the rules adapts to the new round
    std::vector<Vector> previous_states;
    for (size_t lane = 0; lane < batch.size(); ++lane) {
      previous_states.push_back(batch.get_state(lane));
    }
    for (int64_t k = 0; k < kSegmentCount; ++k) {
      batch.advance(segment_length);
      for (size_t lane = 0; lane < batch.size(); ++lane) {
        Vector state = batch.get_state(lane);
        const Vector drift =
            system.get_actions(system.subtract_states(state, previous_states[lane])) /
            (result.step * static_cast<double>(segment_length));
        result.mean_drift += drift / (path_count * kSegmentCount);
        residuals[first_index + lane].row(k) = drift;
        if (query.compute_velocity) {
          residuals[first_index + lane].row(k) -=
              query.compute_velocity(system.get_actions(previous_states[lane]));
        }
        previous_states[lane] = std::move(state);
      }
    }
  });

  Matrix biases(states.size(), size);
  for (size_t p = 0; p < states.size(); ++p) biases.row(p) = residuals[p].colwise().mean();
  result.bias = biases.colwise().mean();
  const Vector rounding_error = 2e-16 / result.step * system.get_actions(states[0]).cwiseAbs();
  result.bias_error =
      (biases.rowwise() - result.bias.transpose()).colwise().norm().transpose() / path_count +
      rounding_error + 1e-12 * query.scale;
  result.segment_dispersion = result.half_dispersion = Vector(size);
  for (int64_t i = 0; i < size; ++i) {
    std::vector<double> segment_differences, half_differences;
    for (const Matrix& path : residuals) {
      const auto first_half = path.col(i).head(kSegmentCount / 2);
      const auto second_half = path.col(i).tail(kSegmentCount / 2);
      for (int64_t k = 0; k < kSegmentCount / 2; k += 16) {
        segment_differences.push_back(std::abs(first_half[k] - second_half[k]));
      }
      half_differences.push_back(std::abs(first_half.mean() - second_half.mean()));
    }
    const double dispersion = compute_median(segment_differences);
    result.segment_dispersion[i] = dispersion > 10 * rounding_error[i] ? dispersion : 0;
    result.half_dispersion[i] = compute_median(half_differences);
  }
  return result;
}

}  // namespace

AveragingResult verify_noise_averaging(const DynamicalSystem& system, const AveragingQuery& query,
                                       const Tolerances& tolerances) {
  const DriftMeasurement earlier = measure_drift(system, query, kEarlierRound);
  const DriftMeasurement later = measure_drift(system, query, kLaterRound);
  const auto compute_size = [&](const Vector& values) {
    return compute_relative_norm(values, query.scale);
  };
  AveragingResult result;
  if (compute_size(later.segment_dispersion) != 0) {
    const auto measure_gain = [&](const DriftMeasurement& drift) {
      return compute_size(drift.segment_dispersion) / compute_size(drift.half_dispersion);
    };
    result.evidence = {
        test_at_least("reduction of the noise by averaging 128 times longer",
                      std::min(std::sqrt(measure_gain(earlier) * measure_gain(later)), 1e300),
                      kMinAveragingGain),
        test_at_most("spread at round 1e12, relative to round 1e8",
                     compute_size(later.segment_dispersion) /
                         compute_size(earlier.segment_dispersion) *
                         std::sqrt(later.step / earlier.step),
                     tolerances.tail_contraction)};
    if (!std::ranges::all_of(result.evidence,
                             [](const TestResult& test) { return *test.passed; })) {
      result.failure = ReasonCode::kNoiseNotAveraged;
      return result;
    }
  }
  if (!query.compute_velocity) return result;

  // A bias holds the actions at rest away from the root. A player that merely moves more slowly
  // than the mean velocity, for example because it is often inactive, has a drift as large as its
  // residual.
  const auto is_biased =
      (later.bias.array().abs() > tolerances.significance * later.bias_error.array()) &&
      (later.bias.array().abs() > tolerances.tail_contraction * earlier.bias.array().abs()) &&
      (later.bias.array().abs() > 2 * later.mean_drift.array().abs());
  if (!is_biased.any()) return result;
  result.bias = is_biased.select(later.bias, 0);
  result.bias_error = is_biased.select(later.bias_error, 0);
  return result;
}

}  // namespace gradplay
