#include "analysis/interval/subdivision.h"

#include <deque>

#include "analysis/interval/search_node.h"

namespace gradplay {
namespace {

// Not 1/2, so that a root at a round number such as 0 lies in one half only.
constexpr double kSplitFraction = 0.4867;
// A narrower interval, relative to its magnitude, holds only a few hundred doubles.
constexpr double kMinRelativeWidth = 1e-13;
// The magnitude that applies near 0, relative to the searched range.
constexpr double kMinMagnitude = 1e-3;
// The functions are nearly linear in the weights, so finer bisection would only trace a continuum.
constexpr double kMinWeightWidth = 1.0 / 16;
// Ties that remain in a box of this relative width probably meet at one point.
constexpr double kCoincidentTieWidth = 1e-4;
// A Newton step is repeated while it shrinks some interval to this fraction.
constexpr double kUsefulContraction = 0.5;
// Krawczyk's test is tried once its operator shrinks each interval to this fraction.
constexpr double kPromisingContraction = 0.7;
// Limits the repetitions, since contraction towards a multiple root is only linear.
constexpr int kMaxNewtonSteps = 12;
// The search ends early if, after this fraction of the work limit, most of the tree remains. The
// rest of the work would add only about two levels.
constexpr double kCheckpointFraction = 0.25;
constexpr double kMaxRemainingFraction = 0.5;
// An equation that varies by less than this is dominated by the error bound for underflow.
constexpr double kMinVariation = 1e30 * kUnderflowBound;
// In a box of this relative width, one equation that is lost in rounding errors ends the bisection.
// The others would only narrow the box around a root of higher multiplicity.
constexpr double kMultipleRootWidth = 1e-7;

class SubdivisionSolver {
 public:
  explicit SubdivisionSolver(const ComplementaritySystem& system)
      : unknowns_(system.unknowns()), evaluator_(system) {}

  // The queue is first in, first out, so that a continuum cannot use up the work before the large
  // boxes are processed.
  SubdivisionResult solve(double max_operation_count, size_t max_solution_count) {
    SearchNode root;
    for (const ComplementarityProblem::Unknown& unknown : unknowns_) {
      root.box.push_back(unknown.range);
      root.cases.push_back(UnknownCase::kOpen);
    }
    queue_.push_back(std::move(root));
    process_queue(kCheckpointFraction * max_operation_count, max_solution_count);
    double remaining_fraction = 0;
    for (const SearchNode& node : queue_) remaining_fraction += node.fraction;
    if (remaining_fraction <= kMaxRemainingFraction) {
      process_queue(max_operation_count, max_solution_count);
    }
    result_.has_reached_work_limit = !queue_.empty();
    for (SearchNode& node : queue_) result_.unresolved_boxes.push_back(std::move(node.box));
    result_.operation_count = evaluator_.operation_count();
    return std::move(result_);
  }

 private:
  void process_queue(double max_operation_count, size_t max_solution_count) {
    while (!queue_.empty() && evaluator_.operation_count() < max_operation_count &&
           result_.solutions.size() < max_solution_count) {
      process_node(queue_.front());
      queue_.pop_front();
    }
  }

  SearchNode& add_child(const SearchNode& parent, size_t sibling_count) {
    SearchNode& child = queue_.emplace_back(parent);
    child.fraction /= static_cast<double>(sibling_count);
    return child;
  }

  void process_node(SearchNode& node) {
    for (int step = 1;; ++step) {
      const std::optional<std::vector<Enclosure>> values = evaluator_.propagate_cases(node);
      if (!values) return;
      if (std::ranges::count(node.cases, UnknownCase::kOpen) > 0) {
        return branch_on_open_unknown(node, *values);
      }
      const NodeLinearization model = evaluator_.linearize(node, *values);
      if (is_promising(node, model) && try_certification(node, model)) return;
      const IntervalBox previous_box = node.box;
      if (!evaluator_.contract_box(model, node)) return;
      const bool has_progress = std::ranges::any_of(model.free_indices, [&](size_t i) {
        return is_splittable(i, previous_box[i]) &&
               node.box[i].width() < kUsefulContraction * previous_box[i].width();
      });
      if (has_progress && step < kMaxNewtonSteps) continue;
      const std::optional<size_t> index = select_split_index(node, model);
      if (index) return bisect(node, *index);
      result_.unresolved_boxes.push_back(node.box);
      return;
    }
  }

  bool is_splittable(size_t index, Interval interval) const {
    if (unknowns_[index].is_weight) return interval.width() > kMinWeightWidth;
    const double magnitude = interval.magnitude() + kMinMagnitude * unknowns_[index].range.width();
    return interval.width() > std::max(kMinRelativeWidth * magnitude, kUnderflowBound);
  }

  double get_relative_width(const SearchNode& node, size_t index) const {
    return node.box[index].width() / unknowns_[index].range.width();
  }

  // Prefers a weight only if nothing else can be split.
  std::optional<size_t> find_widest_index(const SearchNode& node) const {
    std::optional<size_t> widest_index;
    const auto get_rank = [&](size_t i) {
      return std::pair(!unknowns_[i].is_weight, get_relative_width(node, i));
    };
    for (size_t i = 0; i < unknowns_.size(); ++i) {
      if (is_splittable(i, node.box[i]) &&
          (!widest_index || get_rank(i) > get_rank(*widest_index))) {
        widest_index = i;
      }
    }
    return widest_index;
  }

  // The number of cases is exponential in the number of ties, and bisection separates ties, so a
  // box with more of them than can meet at a generic point is bisected first.
  void branch_on_open_unknown(const SearchNode& node, const std::vector<Enclosure>& values) {
    int excess_tie_count = 0;
    for (size_t i = 0; i < unknowns_.size(); ++i) {
      if (!unknowns_[i].is_weight) --excess_tie_count;
      if (unknowns_[i].is_weight && node.cases[i] == UnknownCase::kOpen) ++excess_tie_count;
    }
    const std::optional<size_t> widest_index = find_widest_index(node);
    if (excess_tie_count > 1 && widest_index && !unknowns_[*widest_index].is_weight &&
        get_relative_width(node, *widest_index) > kCoincidentTieWidth) {
      return bisect(node, *widest_index);
    }
    const size_t index = std::ranges::find(node.cases, UnknownCase::kOpen) - node.cases.begin();
    for (const UnknownCase choice : kDecidedCases) {
      if (!evaluator_.is_case_possible(node, index, choice, values[index].range)) continue;
      evaluator_.assign_case(add_child(node, kDecidedCases.size()), index, choice);
    }
  }

  void bisect(const SearchNode& node, size_t index) {
    const double split_point = node.box[index].low + kSplitFraction * node.box[index].width();
    add_child(node, 2).box[index].high = split_point;
    add_child(node, 2).box[index].low = split_point;
  }

  // Selects the unknown that contributes most to the variation of the rows, each normalised.
  // Returns nullopt if rounding errors exceed the variation of every equation.
  std::optional<size_t> select_split_index(const SearchNode& node,
                                           const NodeLinearization& model) const {
    if (!model.is_regular) return find_widest_index(node);
    const bool is_tiny = std::ranges::all_of(model.free_indices, [&](size_t i) {
      return get_relative_width(node, i) < kMultipleRootWidth;
    });
    std::vector<double> scores(model.free_indices.size());
    for (size_t row = 0; row < scores.size(); ++row) {
      const LinearEnclosure& equation = model.rows[row];
      const auto get_variation = [&](size_t k) {
        const size_t i = model.free_indices[k];
        const bool is_ignored = !is_splittable(i, node.box[i]);
        return is_ignored ? 0 : equation.slopes[k].magnitude() * node.box[i].width();
      };
      double total = 0;
      for (size_t k = 0; k < scores.size(); ++k) total += get_variation(k);
      if (!std::isfinite(total)) return find_widest_index(node);
      if (total <= equation.value.width() + kMinVariation) {
        if (is_tiny) return std::nullopt;
        continue;
      }
      for (size_t k = 0; k < scores.size(); ++k) scores[k] += get_variation(k) / total;
    }
    const auto best = std::ranges::max_element(scores);
    if (best == scores.end() || *best == 0) return std::nullopt;
    return model.free_indices[best - scores.begin()];
  }

  // Ignores the rounding error of the operator, which remains when the box is tight.
  bool is_promising(const SearchNode& node, const NodeLinearization& model) const {
    if (!model.is_regular) return false;
    for (size_t k = 0; k < model.free_indices.size(); ++k) {
      const size_t i = model.free_indices[k];
      const double max_width = kPromisingContraction * node.box[i].width() +
                               2 * model.preconditioned_rows[k].value.width();
      const bool is_regular_pivot = !model.preconditioned_rows[k].slopes[k].contains(0);
      if (!is_regular_pivot || !model.image[k].intersects(model.offsets[k]) ||
          (model.image[k].width() > max_width && is_splittable(i, node.box[i]))) {
        return false;
      }
    }
    return true;
  }

  // Returns whether the solutions in `node` are determined.
  bool try_certification(const SearchNode& node, const NodeLinearization& model) {
    const std::optional<SearchNode> root = evaluator_.enclose_unique_root(node, model);
    if (!root) return false;
    for (size_t i = 0; i < unknowns_.size(); ++i) {
      if (!root->box[i].intersects(node.box[i])) return true;
    }
    const std::optional<bool> is_feasible = evaluator_.test_inequalities(*root);
    if (is_feasible == true) result_.solutions.push_back(root->box);
    if (!is_feasible) result_.unresolved_boxes.push_back(root->box);
    return true;
  }

  const std::vector<ComplementarityProblem::Unknown>& unknowns_;
  NodeEvaluator evaluator_;
  std::deque<SearchNode> queue_;
  SubdivisionResult result_;
};

}  // namespace

SubdivisionResult find_all_solutions(const ComplementaritySystem& system,
                                     double max_operation_count, size_t max_solution_count) {
  return SubdivisionSolver(system).solve(max_operation_count, max_solution_count);
}

}  // namespace gradplay
