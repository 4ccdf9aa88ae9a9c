#include "analysis/dynamics/lyapunov.h"

#include <algorithm>
#include <array>

#include "analysis/dynamics/orbit_batch.h"
#include "analysis/dynamics/subspace.h"
#include "analysis/numerics/deterministic_rng.h"

namespace gradplay {
namespace {

constexpr int kSegmentCount = 16;
constexpr size_t kMaxSpectrumSize = 8;
constexpr size_t kMaxSubspaceDimension = 64;
// A vector whose orthogonal part is this small a fraction of it is rounding error.
constexpr double kMinOrthogonalFraction = 1e-13;

// Cumulative values at the end of a warm-up segment, in which the tangent aligns, and of each
// other.
struct GrowthSeries {
  std::array<double, kSegmentCount + 1> log_growth{}, clock{};
};

ExponentEstimate summarize_growth(const GrowthSeries& series) {
  constexpr double kStudentQuantile = 2.131;  // the 0.975 quantile, with 15 degrees of freedom
  // On a regular orbit, a tangent grows in proportion to time: by a factor of 17 < e^3 here.
  constexpr double kLinearLogGrowth = 3;
  const double duration = series.clock.back() - series.clock[0];
  if (std::isinf(series.log_growth.back())) return {series.log_growth.back(), 0, duration};
  const double value = (series.log_growth.back() - series.log_growth[0]) / duration;
  double squared_sum = 0;
  for (int k = 0; k < kSegmentCount; ++k) {
    squared_sum += std::pow(series.log_growth[k + 1] - series.log_growth[k] -
                                value * (series.clock[k + 1] - series.clock[k]),
                            2);
  }
  const double deviation = std::sqrt(squared_sum * kSegmentCount / (kSegmentCount - 1));
  return {value, (kStudentQuantile * deviation + kLinearLogGrowth) / duration, duration};
}

// The orthonormal tangent vectors of one orbit, in scaled coordinates.
class TangentFrame {
 public:
  TangentFrame(const TangentOrbit& orbit, size_t vector_count)
      : orbit_(orbit), vectors_(vector_count, orbit.scale.size()), log_growth_(vector_count) {}

  // Orthonormalises the columns of `tangents` from `first_lane` by the modified Gram-Schmidt
  // method. Returns the largest finite logarithmic growth, or difference of two.
  double normalize_tangents(Eigen::Map<Matrix, 0, Eigen::OuterStride<>>& tangents,
                            size_t first_lane) {
    double max_log = 0, min_log = 0;
    for (int64_t j = 0; j < vectors_.rows(); ++j) {
      vectors_.row(j) = tangents.col(first_lane + j).cwiseQuotient(orbit_.scale);
      const double log_norm = orthonormalize_vector(j);
      if (std::isfinite(log_norm)) {
        max_log = std::max(max_log, log_norm);
        min_log = std::min(min_log, log_norm);
      } else {
        for (double& element : vectors_.row(j)) element = rng_.draw_normal();
        orthonormalize_vector(j);
      }
      log_growth_[j] += log_norm;
      tangents.col(first_lane + j) = vectors_.row(j).transpose().cwiseProduct(orbit_.scale);
    }
    return max_log - min_log;
  }

  std::vector<double>& log_growth() { return log_growth_; }

 private:
  double orthonormalize_vector(int64_t j) {
    auto vector = vectors_.row(j);
    const double full_norm = vector.norm();
    if (orbit_.basis.size() > 0) vector = (vector * orbit_.basis * orbit_.basis.transpose()).eval();
    for (int64_t k = 0; k < j; ++k) vector -= vector.dot(vectors_.row(k)) * vectors_.row(k);
    const double norm = vector.norm();
    if (!std::isfinite(norm)) return NAN;
    if (!(norm > kMinOrthogonalFraction * full_norm)) return -INFINITY;
    vector /= norm;
    return std::log(norm);
  }

  const TangentOrbit& orbit_;
  Matrix vectors_;
  std::vector<double> log_growth_;
  DeterministicRng rng_;
};

void measure_growth(OrbitBatch& batch, std::span<const TangentOrbit> orbits, size_t vector_count,
                    int64_t segment_length, std::span<GrowthSeries> series) {
  // Between orthonormalisations, the norms may differ by at most about e^max_log_spread.
  const bool is_projected =
      std::ranges::any_of(orbits, [](const TangentOrbit& orbit) { return orbit.basis.size() > 0; });
  const double max_log_spread = vector_count > 1 || is_projected ? 8 : 60;
  const int64_t max_interval = is_projected ? 8 : 256;
  std::vector<TangentFrame> frames;
  for (const TangentOrbit& orbit : orbits) frames.emplace_back(orbit, vector_count);
  Eigen::Map<Matrix, 0, Eigen::OuterStride<>> tangents = batch.get_tangents();
  const auto normalize_all = [&] {
    double log_spread = 0;
    for (size_t k = 0; k < frames.size(); ++k) {
      log_spread = std::max(log_spread, frames[k].normalize_tangents(tangents, k * vector_count));
    }
    return log_spread;
  };
  normalize_all();  // replaces the zero tangents by random ones
  int64_t interval = 1;
  for (int segment = 0; segment <= kSegmentCount; ++segment) {
    for (int64_t remaining = segment_length; remaining > 0;) {
      batch.advance_tangents(std::min(interval, remaining));
      const bool is_full_interval = interval <= remaining;
      remaining -= interval;
      const double log_spread = normalize_all();
      if (log_spread > max_log_spread) interval = (interval + 3) / 4;
      if (log_spread < max_log_spread / 4 && is_full_interval) {
        interval = std::min(2 * interval, max_interval);
      }
    }
    bool has_finite_growth = false;
    for (size_t lane = 0; lane < batch.size(); ++lane) {
      double& log_growth = frames[lane / vector_count].log_growth()[lane % vector_count];
      if (segment == 0) log_growth = 0;
      series[lane].log_growth[segment] = series[lane].log_growth.back() = log_growth;
      series[lane].clock[segment] = series[lane].clock.back() = batch.get_clock(lane);
      has_finite_growth |= std::isfinite(log_growth);
    }
    if (!has_finite_growth) return;
  }
}

// Returns the span of each orbit's chords in scaled coordinates, and its complement.
std::vector<SubspaceBases> find_orbit_subspaces(const DynamicalSystem& system,
                                                std::span<const TangentOrbit> orbits,
                                                int64_t step_count) {
  constexpr double kMinChordComponent = 1e-10;
  const auto size = std::ssize(system.tangent_indices());
  const std::vector<int64_t> steps = sample_stratified_steps(step_count, 2 * size + 16);
  std::vector<Vector> states;
  for (const TangentOrbit& orbit : orbits) states.push_back(orbit.state);
  std::vector<SubspaceBases> subspaces;
  for_each_batch(system, states, [&](OrbitBatch& batch, size_t first_index) {
    std::vector<Matrix> chords(batch.size(), Matrix(steps.size(), size));
    for (size_t k = 0; k < steps.size(); ++k) {
      batch.advance(steps[k] - (k > 0 ? steps[k - 1] : 0));
      for (size_t lane = 0; lane < batch.size(); ++lane) {
        const TangentOrbit& orbit = orbits[first_index + lane];
        const Vector chord = system.subtract_states(batch.get_state(lane), orbit.state);
        chords[lane].row(k) = chord(system.tangent_indices()).cwiseQuotient(orbit.scale);
      }
    }
    for (const Matrix& rows : chords) {
      subspaces.push_back(split_space(rows, kMinChordComponent * rows.cwiseAbs().maxCoeff()));
    }
  });
  return subspaces;
}

}  // namespace

std::vector<std::vector<ExponentEstimate>> estimate_exponents(const DynamicalSystem& system,
                                                              std::span<const TangentOrbit> orbits,
                                                              size_t exponent_count,
                                                              int64_t step_count) {
  std::vector<Vector> states;
  for (const TangentOrbit& orbit : orbits) states.insert(states.end(), exponent_count, orbit.state);
  std::vector<GrowthSeries> series(states.size());
  const auto measure_batch = [&](OrbitBatch& batch, size_t first_index) {
    measure_growth(batch,
                   orbits.subspan(first_index / exponent_count, batch.size() / exponent_count),
                   exponent_count, std::max<int64_t>(step_count / (kSegmentCount + 1), 1),
                   std::span(series).subspan(first_index));
  };
  for_each_batch(system, states, measure_batch, exponent_count);
  std::vector<std::vector<ExponentEstimate>> exponents(orbits.size());
  for (size_t k = 0; k < series.size(); ++k) {
    exponents[k / exponent_count].push_back(summarize_growth(series[k]));
  }
  return exponents;
}

std::vector<LyapunovExponents> measure_largest_exponents(const DynamicalSystem& system,
                                                         std::span<const TangentOrbit> orbits,
                                                         int64_t step_count) {
  // Projections are slow, so their measurements are shorter.
  constexpr int64_t kMaxProjectedStepCount = 1 << 17;
  std::vector<LyapunovExponents> results;
  for (const auto& estimates : estimate_exponents(system, orbits, 1, step_count)) {
    results.push_back({.largest = estimates[0]});
  }
  const size_t size = system.tangent_indices().size();
  if (size < 2 || size > kMaxSubspaceDimension) return results;
  step_count = std::min(step_count, kMaxProjectedStepCount);
  const std::vector<SubspaceBases> subspaces = find_orbit_subspaces(system, orbits, step_count / 8);
  for (size_t k = 0; k < orbits.size(); ++k) {
    if (subspaces[k].complement.cols() == 0 || subspaces[k].span.cols() == 0) continue;
    const auto estimate_within = [&](const Matrix& basis) {
      const TangentOrbit orbit{orbits[k].state, orbits[k].scale, basis};
      return estimate_exponents(system, {&orbit, 1}, 1, step_count)[0][0];
    };
    const ExponentEstimate transverse = estimate_within(subspaces[k].complement);
    // An infinite rate indicates a constraint, such as probabilities that sum to 1.
    if (!std::isfinite(transverse.value)) continue;
    ExponentEstimate& largest = results[k].largest;
    results[k].transverse = transverse;
    if (transverse.value + transverse.error >= largest.value - largest.error) {
      largest = estimate_within(subspaces[k].span);
    }
  }
  return results;
}

void measure_spectrum(const DynamicalSystem& system, const TangentOrbit& orbit, int64_t step_count,
                      LyapunovExponents& exponents) {
  const size_t count = std::min(system.tangent_indices().size(), kMaxSpectrumSize);
  exponents.spectrum = {exponents.largest.value};
  if (count < 2) return;
  const auto estimates = estimate_exponents(system, {&orbit, 1}, count, step_count);
  exponents.spectrum.clear();
  for (const ExponentEstimate& estimate : estimates[0]) {
    if (!std::isfinite(estimate.value)) break;
    exponents.spectrum.push_back(estimate.value);
  }
  if (!exponents.transverse && !exponents.spectrum.empty()) {
    exponents.spectrum[0] = exponents.largest.value;  // which is from a longer measurement
  }
  std::ranges::sort(exponents.spectrum, std::greater());
}

}  // namespace gradplay
