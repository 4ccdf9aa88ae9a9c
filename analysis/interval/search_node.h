// A node of the search in subdivision.h, and the rigorous operations on it. None of them discards a
// solution.
#pragma once

#include "analysis/interval/complementarity_system.h"
#include "analysis/interval/interval_newton.h"

namespace gradplay {

// Which complementarity condition an unknown satisfies. The function of a free unknown is 0.
enum class UnknownCase : uint8_t { kOpen, kAtLowerBound, kAtUpperBound, kFree };
inline constexpr std::array kDecidedCases = {UnknownCase::kAtLowerBound, UnknownCase::kAtUpperBound,
                                             UnknownCase::kFree};

struct SearchNode {
  IntervalBox box;
  std::vector<UnknownCase> cases;
  double fraction = 1;  // of the search tree, which each node divides among its children
};

// The mean value forms of a node without open unknowns, in the offsets of its free unknowns.
struct NodeLinearization {
  std::vector<size_t> free_indices;
  IntervalBox centre;  // a point, with an element for every unknown
  IntervalBox offsets;
  // The continuous equations, then the continuous inequalities that may be violated.
  std::vector<LinearEnclosure> rows;
  std::vector<Interval> targets;  // the permitted values of each row
  // Whether every equation is continuous and has bounded slopes. If not, the rest is empty.
  bool is_regular = true;
  std::vector<LinearEnclosure> preconditioned_rows;
  IntervalBox image;  // of `offsets` under Krawczyk's operator
};

// Counts its operations. The system must outlive it. Not thread-safe.
class NodeEvaluator {
 public:
  explicit NodeEvaluator(const ComplementaritySystem& system) : system_(system) {}

  double operation_count() const { return operation_count_; }

  // `value` encloses the function of the unknown `index`.
  bool is_case_possible(const SearchNode& node, size_t index, UnknownCase choice,
                        Interval value) const;
  void assign_case(SearchNode& node, size_t index, UnknownCase choice) const;
  // Decides each open unknown that has one possible case. Returns the enclosures of the rows, or
  // nullopt if `node` contains no solution.
  std::optional<std::vector<Enclosure>> propagate_cases(SearchNode& node);

  NodeLinearization linearize(const SearchNode& node, const std::vector<Enclosure>& values);
  // Applies a Gauss-Seidel step. Returns false if `node` contains no solution.
  bool contract_box(const NodeLinearization& model, SearchNode& node);
  // Returns a tight box around a root of the equations, if `node` provably contains no other root.
  // The root may lie outside `node`. Requires model.is_regular.
  std::optional<SearchNode> enclose_unique_root(SearchNode node, NodeLinearization model);
  // Returns whether the inequalities hold within rounding error in the tight box of `root`, or
  // nullopt if a discontinuity leaves that undecided.
  std::optional<bool> test_inequalities(const SearchNode& root);

 private:
  std::vector<Enclosure> evaluate_rows(const IntervalBox& box);
  std::vector<Enclosure> evaluate_with_limits(const SearchNode& node);
  Interval get_target(const SearchNode& node, size_t row) const;

  const ComplementaritySystem& system_;
  double operation_count_ = 0;
};

}  // namespace gradplay
