// Runs Newton's method from given starts and merges the roots into distinct isolated points and
// connected continua. The field must outlive the collector. Not thread-safe.
#pragma once

#include "analysis/equilibria/newton_solver.h"

namespace gradplay {

// One isolated root, or some of the roots on one connected continuum.
struct RootSet {
  std::vector<Vector> members;
  int dimension = 0;
  Vector merge_radius;             // roots within this distance of members[0] are duplicates
  bool is_known_critical = false;  // even where the field is not 0, as on a kink
};

class RootCollector {
 public:
  // `smooth_only` discards roots with a weakly active constraint where `field` is not
  // differentiable.
  RootCollector(const VectorField& field, bool smooth_only);

  void search_from_start(const Vector& start, bool keep_active_set = false);

  const std::vector<RootSet>& root_sets() const { return root_sets_; }
  int flat_count() const { return flat_count_; }
  // Returns whether roots were dropped because the work budget for continua was exhausted.
  bool is_truncated() const { return is_truncated_; }

 private:
  std::optional<LocalLinearization> find_budgeted_root(const Vector& target);
  int estimate_continuum_dimension(const LocalLinearization& root);
  bool are_connected(Vector current_point, const Vector& end_point);
  void add_to_continuum(const Vector& point, int dimension);

  const VectorField& field_;
  bool smooth_only_;
  std::vector<RootSet> root_sets_;
  int flat_count_ = 0;
  double remaining_budget_;
  bool is_truncated_ = false;
};

}  // namespace gradplay
