#include "analysis/equilibria/stable_steps.h"

#include <algorithm>
#include <numbers>

namespace gradplay {
namespace {

constexpr int kMinOctave = -24;
constexpr int kMaxOctave = 12;
// The radius is nearly linear in the step below this octave, so one sample an octave suffices.
constexpr int kMinDenseOctave = -6;
constexpr int kBisectionCount = 36;      // locates an endpoint to 1e-11, relative
constexpr int kGoldenSectionCount = 24;  // resolves a window of relative width 1e-5

struct Sample {
  double step = 0;
  double excess = 0;
};

std::vector<Sample> sample_radius(const StepScan& scan) {
  std::vector<double> steps = {scan.actual_step};
  for (int octave = kMinOctave; octave <= kMaxOctave; ++octave) {
    const double step = std::ldexp(scan.reference_step, octave);
    steps.push_back(step);
    if (octave >= kMinDenseOctave) steps.push_back(std::numbers::sqrt2 * step);
  }
  std::ranges::sort(steps);
  std::vector<Sample> samples;
  bool has_stable_step = false;
  for (const double step : steps) {
    const double excess =
        samples.emplace_back(Sample{step, scan.compute_radius_excess(step)}).excess;
    has_stable_step |= excess < -scan.compute_margin(step);
    if (std::isnan(excess) || (!has_stable_step && excess > scan.max_initial_excess)) break;
  }
  return samples;
}

// Searches (low, high) for a step whose excess has the opposite sign to `sign`.
Sample search_window(const StepScan& scan, double low, double high, Sample best, double sign) {
  for (int iteration = 0; iteration < kGoldenSectionCount && sign * best.excess > 0; ++iteration) {
    const double far_end = best.step - low > high - best.step ? low : high;
    const double step = best.step + (2 - std::numbers::phi) * (far_end - best.step);
    Sample other{step, scan.compute_radius_excess(step)};
    if (sign * other.excess < sign * best.excess) std::swap(best, other);
    (other.step < best.step ? low : high) = other.step;
  }
  return best;
}

// Adds a sample wherever the excess has an extremum that may cross 0 between two samples.
void add_window_samples(const StepScan& scan, std::vector<Sample>& samples) {
  const size_t sample_count = samples.size();
  for (size_t k = 1; k + 1 < sample_count; ++k) {
    const Sample sample = samples[k];
    const double sign = std::copysign(1.0, sample.excess);
    const double left_rise = sign * (samples[k - 1].excess - sample.excess);
    const double right_rise = sign * (samples[k + 1].excess - sample.excess);
    const bool may_cross = left_rise > 0 && right_rise > 0 &&
                           std::abs(sample.excess) < 2 * std::max(left_rise, right_rise);
    if (!may_cross || std::abs(sample.excess) <= scan.compute_margin(sample.step)) continue;
    samples.push_back(search_window(scan, samples[k - 1].step, samples[k + 1].step, sample, sign));
  }
  std::ranges::sort(samples, {}, &Sample::step);
}

double locate_endpoint(const StepScan& scan, double stable_step, double unstable_step) {
  for (int iteration = 0; iteration < kBisectionCount; ++iteration) {
    const double midpoint = (stable_step + unstable_step) / 2;
    (scan.compute_radius_excess(midpoint) < 0 ? stable_step : unstable_step) = midpoint;
  }
  return stable_step;
}

}  // namespace

std::optional<std::vector<StepInterval>> find_stable_steps(const StepScan& scan) {
  std::vector<Sample> samples = sample_radius(scan);
  add_window_samples(scan, samples);
  std::vector<StepInterval> intervals;
  std::optional<double> stable_step, unstable_step;  // the latest sample of each kind
  for (const auto& [step, excess] : samples) {
    if (std::isnan(excess)) {
      return intervals.empty() || stable_step ? std::nullopt : std::optional(intervals);
    }
    const double margin = scan.compute_margin(step);
    if (excess < -margin) {
      if (!stable_step) {
        intervals.push_back(
            {unstable_step ? locate_endpoint(scan, step, *unstable_step) : 0, INFINITY});
      }
      stable_step = step;
    } else if (stable_step) {
      intervals.back().high = locate_endpoint(scan, *stable_step, step);
      stable_step.reset();
      unstable_step = step;
    } else if (excess > margin) {
      unstable_step = step;
    }
  }
  return intervals;
}

}  // namespace gradplay
