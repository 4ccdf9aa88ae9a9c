// Finds the critical points of a game and the rest points of its mean dynamics. Classifies each
// point by the Nash and local minimax conditions, and by its linear stability under the mean
// dynamics and under the expected round. The input is a GameInstance.
#pragma once

#include <memory>

#include "analysis/field/game_instance.h"
#include "analysis/numerics/search_method.h"
#include "analysis/numerics/test_result.h"

namespace gradplay {

class VectorField;
struct FiniteSearchSummary;

enum class Stability : uint8_t { kStable, kUnstable, kSaddle, kMarginal };
std::string to_string(Stability stability);

struct BetterReply {
  size_t block_index = 0;
  Vector action;
  double gain = 0;  // the reduction in cost
};

// Linear stability of a rest point of the mean dynamics.
struct FlowStability {
  Stability stability = Stability::kMarginal;
  // Eigenvalues of the linearised dynamics; stable ones have negative real parts. Directions normal
  // to strongly active constraints are omitted.
  std::vector<Complex> eigenvalues;
  TestResult hyperbolicity_test;  // measures the real part nearest to 0
};

// An open interval of step sizes. `high` is infinite if no upper limit was found.
struct StepInterval {
  double low = 0;
  double high = 0;
};

// Linear stability of a fixed point of the expected round.
struct MapStability {
  std::optional<double> spectral_radius;
  TestResult stability_test;  // measures radius - 1
  // The stability limit of the largest step size, with the players' step ratios held fixed. It is 0
  // if no tested step size is stable, and infinite if no upper limit was found.
  std::optional<double> max_stable_step;
  // The stable values of the largest step size, as disjoint intervals in ascending order.
  std::vector<StepInterval> stable_steps;
};

struct CriticalPoint {
  Vector point;
  bool is_critical = true;  // no player gains to first order; false for other rest points
  bool is_on_boundary = false;
  // Positive if the point represents a continuum of such points. `members` then holds samples of
  // the continuum, and the verdicts apply to those samples only.
  int continuum_dimension = 0;
  std::vector<Vector> members;
  // If the costs contain draws: the largest change in a coordinate under independent samples, or
  // infinity if the point is not found in one of them.
  double sampling_error = 0;

  std::vector<Complex> eigenvalues;  // of Dω, restricted to the equality constraints
  TestResult nash_test;              // local for continuous players, by regret for finite ones
  std::optional<BetterReply> better_reply;
  std::optional<TestResult> minimax_test;  // in two-player zero-sum games
  std::optional<FlowStability> flow;  // empty unless `point` is a rest point of the mean dynamics
  MapStability update_map;
};

// A reason why the list of points may be incomplete.
struct SearchNote {
  enum class Kind : uint8_t {
    kPointsOutsideBox,    // too many points lie outside the search box to list them
    kContinuaUnexplored,  // the work budget for exploring continua was exhausted
    kFlatRegion,          // the gradient is 0 within rounding error throughout a region
    kListTruncated,       // `found_count` points were found, which is more than are listed
    kKinks,               // the costs are not differentiable everywhere
    kWorkLimit,           // the exhaustive method reached its work limit
    kUnresolvedRegion,    // the number of points near `point` could not be proved
  };

  Kind kind;
  Vector point;
  size_t found_count = 0;
};

struct PointSearchResult {
  std::vector<CriticalPoint> points;  // in lexicographic order
  SearchMethod method = SearchMethod::kMultistart;
  // True only if `points` provably contains every critical point in the search box, or every Nash
  // equilibrium of a finite game. It makes no claim about the other rest points of the dynamics.
  bool is_complete = false;
  int start_count = 0;
  std::vector<SearchNote> notes;
  // Set for a finite game. `points` then starts with the Nash equilibria.
  std::shared_ptr<const FiniteSearchSummary> finite_summary;
};

// Thread-safe. The constructor throws InputError if the game is too large.
class CriticalPointAnalyzer {
 public:
  // `will_search` announces a call of search_points(), so that the fields are compiled immediately.
  explicit CriticalPointAnalyzer(const GameInstance& instance, bool will_search = false);

  // The result states its method and whether it is complete. `is_zero_sum` enables the local
  // minimax test.
  PointSearchResult search_points(bool is_zero_sum = false) const;

  // Return the critical point or rest point to which Newton's method converges from
  // `initial_guess`. The result may be arbitrarily far from `initial_guess`, so the caller must
  // check the distance.
  std::optional<Vector> find_critical_point(const Vector& initial_guess) const;
  std::optional<Vector> find_fixed_point(const Vector& initial_guess) const;

  // Runs all tests on `point`, which must be accurate to rounding error, as the results of the
  // methods above are. It need not be a critical point.
  CriticalPoint classify_point(const Vector& point, bool is_zero_sum = false) const;

  // Returns the mean dynamics, or the descent field if there are none. Reusing it avoids
  // recompilation.
  const VectorField& dynamics() const;

 private:
  struct Implementation;
  std::shared_ptr<const Implementation> implementation_;
};

}  // namespace gradplay
