#include "analysis/dynamics/window_statistics.h"

#include <algorithm>

#include "analysis/dynamics/orbit_batch.h"
#include "formula/ir/ops.h"

namespace gradplay {
namespace {

struct WindowVariables {
  explicit WindowVariables(const DynamicalSystem& system)
      : shape{static_cast<int64_t>(system.embedding().size())} {}

  Shape shape;
  Expr origin = make_variable("#origin", shape);
  Expr previous = make_variable("#previous", shape);
  Expr low = make_variable("#low", shape);
  Expr high = make_variable("#high", shape);
  Expr sum = make_variable("#sum", shape);
  Expr squares = make_variable("#squares", shape);
  Expr path_length = make_variable("#path_length", shape);
  Expr inverse_scale = make_variable("#inverse_scale", shape);
  Expr inverse_step_count = make_variable("#inverse_step_count", {});
  Expr step_index = make_variable("#step_index", {});
  Expr total_weight = make_variable("#total_weight", {});
  Expr previous_time_step = make_variable("#previous_time_step", {});
  Expr min_speed = make_variable("#min_speed", {});
  Expr max_speed = make_variable("#max_speed", {});
  Expr return_index = make_variable("#return_index", {});
  Expr return_distance = make_variable("#return_distance", {});
};

void read_window(OrbitBatch& batch, const WindowVariables& variables, size_t lane,
                 WindowStatistics& window) {
  const auto read = [&](Expr variable) -> Vector { return batch.get_variable(variable, lane); };
  const double inverse_weight = 1 / std::max(read(variables.total_weight)[0], 1e-300);
  const Vector offset = inverse_weight * read(variables.sum);
  window.end_clock = batch.get_clock(lane);
  window.end_point = batch.get_embedded_point(lane);
  window.low = read(variables.low);
  window.high = read(variables.high);
  window.mean = read(variables.origin) + offset;
  window.deviation =
      (inverse_weight * read(variables.squares) - offset.cwiseAbs2()).cwiseMax(0).cwiseSqrt();
  window.path_length = read(variables.path_length);
  window.return_step_count = static_cast<int64_t>(read(variables.return_index)[0]);
  window.return_distance = read(variables.return_distance)[0];
  window.speed_ratio = read(variables.min_speed)[0] / read(variables.max_speed)[0];
}

}  // namespace

double WindowStatistics::count_revolutions(const Vector& scale) const {
  Eigen::Index i = 0;
  get_range().cwiseQuotient(scale).maxCoeff(&i);
  return high[i] > low[i] ? path_length[i] / (2 * (high[i] - low[i])) : 0;
}

Step build_window_accumulators(const DynamicalSystem& system) {
  const WindowVariables v(system);
  const Expr point = system.build_embedded_point();
  const Expr t = (v.step_index + 0.5) * v.inverse_step_count;
  Expr weight = 4 * t * (1 - t);
  for (int iteration = 0; iteration < 3; ++iteration) weight = weight * weight;
  weight = weight * system.build_time_step();
  // Moments about the window's first point avoid catastrophic cancellation.
  const Expr offset = point - v.origin;
  const Expr increment = abs(point - v.previous);
  Step accumulators = {{v.sum, v.sum + weight * offset},
                       {v.squares, v.squares + weight * offset * offset},
                       {v.path_length, v.path_length + increment},
                       {v.low, where(less(point, v.low), point, v.low)},
                       {v.high, where(less(v.high, point), point, v.high)},
                       {v.previous, point},
                       {v.step_index, v.step_index + 1},
                       {v.total_weight, v.total_weight + weight}};
  if (system.kind() == SystemKind::kFlow) {
    // The speed of a rejected step is NaN, which fails both comparisons.
    const Expr speed = sum(increment * v.inverse_scale) / v.previous_time_step;
    accumulators.insert(accumulators.end(),
                        {{v.previous_time_step, system.build_time_step()},
                         {v.min_speed, where(less(speed, v.min_speed), speed, v.min_speed)},
                         {v.max_speed, where(less(v.max_speed, speed), speed, v.max_speed)}});
    return accumulators;
  }
  const Expr distance = reduce_all(Op::kMaxOf, abs(offset) * v.inverse_scale);
  // A later return must be twice as close, which prefers a period to its multiples.
  // A player that is inactive for some rounds has not returned, so the orbit must have moved first.
  const Expr has_moved = less(0.0, reduce_all(Op::kMaxOf, v.high - v.low));
  const Expr is_closer = less(2 * distance, v.return_distance) * has_moved *
                         less_equal(v.step_index, static_cast<double>(kMaxPeriod));
  accumulators.insert(accumulators.end(),
                      {{v.return_index, where(is_closer, v.step_index, v.return_index)},
                       {v.return_distance, where(is_closer, distance, v.return_distance)}});
  return accumulators;
}

std::vector<WindowStatistics> simulate_windows(const DynamicalSystem& system,
                                               std::span<Vector> states,
                                               std::span<const Vector> return_scales,
                                               int64_t step_count) {
  const WindowVariables variables(system);
  std::vector<WindowStatistics> windows(states.size(), {.step_count = step_count});
  for_each_batch(system, states, [&](OrbitBatch& batch, size_t first_index) {
    for (size_t lane = 0; lane < batch.size(); ++lane) {
      const Vector point = batch.get_embedded_point(lane);
      for (const Expr variable :
           {variables.origin, variables.previous, variables.low, variables.high}) {
        batch.get_variable(variable, lane) = point;
      }
      batch.get_variable(variables.inverse_scale, lane) =
          return_scales[first_index + lane].cwiseInverse();
      batch.get_variable(variables.inverse_step_count, lane)[0] =
          1 / static_cast<double>(step_count);
      batch.get_variable(variables.return_distance, lane)[0] = INFINITY;
      batch.get_variable(variables.min_speed, lane)[0] = INFINITY;
      windows[first_index + lane].start_clock = batch.get_clock(lane);
    }
    batch.advance_window(step_count);
    for (size_t lane = 0; lane < batch.size(); ++lane) {
      read_window(batch, variables, lane, windows[first_index + lane]);
      states[first_index + lane] = batch.get_state(lane);
    }
  });
  return windows;
}

Vector compute_amplitudes(const WindowStatistics& window, const Vector& scale) {
  const Vector range = window.get_range();
  return (range + 1e-3 * compute_relative_norm(range, scale) * scale +
          1e-9 * window.end_point.cwiseAbs())
      .cwiseMax(1e-290);
}

double compute_moment_distance(const WindowStatistics& a, const WindowStatistics& b,
                               const Vector& amplitudes) {
  return compute_relative_norm(
      (a.mean - b.mean).cwiseAbs().cwiseMax((a.deviation - b.deviation).cwiseAbs()), amplitudes);
}

}  // namespace gradplay
