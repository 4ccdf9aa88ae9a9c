#include "analysis/dynamics/orbit_batch.h"

#include <algorithm>

#include "analysis/numerics/deterministic_rng.h"

namespace gradplay {
namespace {

constexpr size_t kNarrowLaneCount = 8;
constexpr size_t kLargeStateSize = 1024;

// Each lane count needs its own native code, so only three are used.
int64_t pad_lane_count(size_t count) {
  if (count == 1) return 1;
  return count <= kNarrowLaneCount ? kNarrowLaneCount : std::max<int64_t>(count, kMaxLanes);
}

}  // namespace

OrbitBatch::OrbitBatch(const DynamicalSystem& system, std::span<const Vector> states)
    : system_(system), size_(states.size()), table_({.count = pad_lane_count(states.size())}) {
  elements_.reserve(system.state_size());
  for (const Expr variable : system.variables()) {
    double* const data = table_.data(variable);
    for (int64_t e = 0, size = variable.size(); e < size; ++e) {
      elements_.push_back(data + e * table_.stride());
    }
  }
  // Padding lanes repeat the last state, since subnormal or invalid values could be slow.
  for (int64_t lane = 0; lane < table_.replica_count(); ++lane) {
    set_state(states[std::min<size_t>(lane, size_ - 1)], lane);
  }
}

void OrbitBatch::set_state(const Vector& state, size_t lane) {
  for (size_t i = 0; i < elements_.size(); ++i) elements_[i][lane] = state[i];
  if (system_.kind() == SystemKind::kMap) {
    round_ = static_cast<int64_t>(state[DynamicalSystem::kClockIndex]);
  }
}

void OrbitBatch::advance(const MeasuringKernel& kernel, int64_t step_count) {
  if (std::ranges::count(prepared_kernels_, &kernel) == 0) {
    kernel.setup.run(table_, 0);
    prepared_kernels_.push_back(&kernel);
  }
  kernel.step.run(table_, round_ + 1, round_ + step_count + 1);
  round_ += step_count;
}

double OrbitBatch::get_clock(size_t lane) const {
  return system_.kind() == SystemKind::kMap ? static_cast<double>(round_)
                                            : elements_[DynamicalSystem::kClockIndex][lane];
}

Vector OrbitBatch::get_state(size_t lane) const {
  Vector state(elements_.size());
  for (size_t i = 0; i < elements_.size(); ++i) state[i] = elements_[i][lane];
  state[DynamicalSystem::kClockIndex] = get_clock(lane);
  return state;
}

Vector OrbitBatch::get_actions(size_t lane) const {
  const std::vector<size_t>& indices = system_.action_indices();
  Vector actions(indices.size());
  for (size_t i = 0; i < indices.size(); ++i) actions[i] = elements_[indices[i]][lane];
  return actions;
}

Eigen::Map<Vector, 0, Eigen::InnerStride<>> OrbitBatch::get_variable(Expr variable, size_t lane) {
  return {table_.data(variable) + lane, variable.size(), Eigen::InnerStride<>(table_.stride())};
}

Eigen::Map<Matrix, 0, Eigen::OuterStride<>> OrbitBatch::get_tangents() {
  return {table_.data(system_.tangent_), std::ssize(system_.tangent_indices()),
          static_cast<int64_t>(size_), Eigen::OuterStride<>(table_.stride())};
}

void for_each_batch(const DynamicalSystem& system, std::span<const Vector> states,
                    const std::function<void(OrbitBatch&, size_t)>& visitor, size_t group_size) {
  // A single large state is vectorised across its elements, which wastes no lanes.
  const size_t lane_count = system.state_size() <= kLargeStateSize ? kMaxLanes
                            : states.size() < kNarrowLaneCount     ? 1
                                                                   : kNarrowLaneCount;
  const size_t max_count = std::max(lane_count / group_size, size_t{1}) * group_size;
  for (size_t begin = 0, end = 0; begin < states.size(); begin = end) {
    const double clock = states[begin][DynamicalSystem::kClockIndex];
    while (
        end < std::min(states.size(), begin + max_count) &&
        (system.kind() != SystemKind::kMap || states[end][DynamicalSystem::kClockIndex] == clock)) {
      ++end;
    }
    OrbitBatch batch(system, states.subspan(begin, end - begin));
    visitor(batch, begin);
  }
}

std::vector<Matrix> sample_orbits(const DynamicalSystem& system, std::span<Vector> states,
                                  std::span<const int64_t> step_counts) {
  std::vector<Matrix> samples(states.size(),
                              Matrix::Zero(step_counts.size(), system.embedding().size()));
  for_each_batch(system, states, [&](OrbitBatch& batch, size_t first_index) {
    for (size_t k = 0; k < step_counts.size(); ++k) {
      batch.advance(step_counts[k] - (k > 0 ? step_counts[k - 1] : 0));
      for (size_t lane = 0; lane < batch.size(); ++lane) {
        samples[first_index + lane].row(k) = batch.get_embedded_point(lane);
      }
    }
    for (size_t lane = 0; lane < batch.size(); ++lane) {
      states[first_index + lane] = batch.get_state(lane);
    }
  });
  return samples;
}

std::vector<int64_t> sample_stratified_steps(int64_t last_step, int64_t count) {
  count = std::min(count, last_step);
  DeterministicRng rng;
  std::vector<int64_t> steps;
  for (int64_t k = 0; k < count; ++k) {
    const int64_t stratum_begin = last_step * k / count;
    const auto offset =
        static_cast<int64_t>(rng.draw_index(last_step * (k + 1) / count - stratum_begin));
    steps.push_back(stratum_begin + 1 + offset);
  }
  return steps;
}

}  // namespace gradplay
