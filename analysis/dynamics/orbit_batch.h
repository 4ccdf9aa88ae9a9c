// Advances several orbits of one DynamicalSystem in SIMD lanes, with or without a tangent vector.
// An orbit's result does not depend on the other lanes. Not thread-safe.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/dynamics/dynamical_system.h"

namespace gradplay {

class OrbitBatch {
 public:
  // The states of a map must have equal clocks. `system` must outlive the batch.
  OrbitBatch(const DynamicalSystem& system, std::span<const Vector> states);
  OrbitBatch(const DynamicalSystem& system, const Vector& state)
      : OrbitBatch(system, std::span(&state, 1)) {}

  size_t size() const { return size_; }
  void advance(int64_t step_count) { advance(*system_.step_kernel_, step_count); }
  void advance_tangents(int64_t step_count) { advance(system_.tangent_kernel_.get(), step_count); }
  void advance_window(int64_t step_count) { advance(system_.window_kernel_.get(), step_count); }
  // `kernel` must outlive the batch.
  void advance(const MeasuringKernel& kernel, int64_t step_count);

  double get_clock(size_t lane = 0) const;
  Vector get_state(size_t lane = 0) const;
  Vector get_actions(size_t lane = 0) const;
  Vector get_embedded_point(size_t lane = 0) const {
    return system_.embedding().embed_actions(get_actions(lane));
  }
  // For a map, it also sets the clock of all lanes. Constants must equal those of the old state.
  void set_state(const Vector& state, size_t lane = 0);
  // Returns a view of `variable` in one lane. A variable that is not part of the state is initially
  // 0.
  Eigen::Map<Vector, 0, Eigen::InnerStride<>> get_variable(Expr variable, size_t lane);
  // Returns a view of the tangent vectors, with one column for each lane.
  Eigen::Map<Matrix, 0, Eigen::OuterStride<>> get_tangents();

 private:
  const DynamicalSystem& system_;
  size_t size_;
  VariableTable table_;
  std::vector<double*> elements_;  // for each state index, the values of all lanes
  int64_t round_ = 0;
  std::vector<const MeasuringKernel*> prepared_kernels_;
};

// Splits `states` into batches and calls visitor(batch, index of its first state) for each. A batch
// holds a multiple of `group_size` states.
void for_each_batch(const DynamicalSystem& system, std::span<const Vector> states,
                    const std::function<void(OrbitBatch&, size_t first_index)>& visitor,
                    size_t group_size = 1);

// Returns, for each state, its embedded point after each of the ascending `step_counts`, by row.
// Leaves the final states in `states`.
std::vector<Matrix> sample_orbits(const DynamicalSystem& system, std::span<Vector> states,
                                  std::span<const int64_t> step_counts);

// Returns min(count, last_step) ascending steps in (0, last_step] by stratified sampling. The
// pseudo-random offset within each stratum avoids aliasing with a periodic orbit.
std::vector<int64_t> sample_stratified_steps(int64_t last_step, int64_t count);

}  // namespace gradplay
