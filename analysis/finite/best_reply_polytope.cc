#include "analysis/finite/best_reply_polytope.h"

#include <algorithm>
#include <unordered_set>

#include "analysis/finite/certified_tableau.h"

namespace gradplay::finite {
namespace {

// Larger payoffs have minors that overflow 64 bits at most bases.
constexpr int kMaxSmallPayoff = 256;
constexpr double kHashLookupWork = 50;

}  // namespace

// The arithmetics in the order in which they are tried.
struct BestReplyPolytope::Tableaus {
  Tableaus(const std::vector<BigInteger>& payoffs, int column_count)
      : rounded(payoffs, column_count), unbounded(payoffs, column_count) {
    if (std::ranges::max(payoffs) <= kMaxSmallPayoff) small.emplace(payoffs, column_count);
  }

  std::optional<CertifiedTableau<int64_t>> small;
  CertifiedTableau<BoundedDouble> rounded;
  CertifiedTableau<BigInteger> unbounded;
};

BestReplyPolytope::BestReplyPolytope(const Matrix& opponent_costs)
    : action_count_(static_cast<int>(opponent_costs.cols())) {
  Indices distinct_rows;
  for (int64_t i = 0; i < opponent_costs.rows(); ++i) {
    const auto equal_row = std::ranges::find_if(
        distinct_rows, [&](int64_t k) { return opponent_costs.row(k) == opponent_costs.row(i); });
    constraint_indices_.push_back(static_cast<int>(equal_row - distinct_rows.begin()));
    if (equal_row == distinct_rows.end()) distinct_rows.push_back(i);
  }
  tableaus_ = std::make_shared<Tableaus>(
      convert_to_integer_payoffs(opponent_costs(distinct_rows, Eigen::all)), action_count_);
}

// A depth-first traversal of the graph of bases.
std::optional<std::vector<PolytopeVertex>> BestReplyPolytope::enumerate_vertices(
    OperationBudget& budget) {
  const LabelSet origin = ~LabelSet() >> (kMaxLabelCount - action_count_);
  std::unordered_set<LabelSet> known_bases = {origin}, degenerate_vertices;
  std::vector<LabelSet> pending_bases = {origin};
  std::vector<PolytopeVertex> vertices;
  BasisNeighbourhood neighbourhood;
  auto& [small, rounded, unbounded] = *tableaus_;
  while (!pending_bases.empty()) {
    if (!budget.spend(kHashLookupWork * action_count_)) return std::nullopt;
    const LabelSet basis = pending_bases.back();
    pending_bases.pop_back();
    if (!(small && small->find_neighbours(basis, neighbourhood, budget)) &&
        !rounded.find_neighbours(basis, neighbourhood, budget)) {
      unbounded.find_neighbours(basis, neighbourhood, budget);
    }
    for (const LabelSet& neighbour : neighbourhood.neighbours) {
      if (known_bases.insert(neighbour).second) pending_bases.push_back(neighbour);
    }
    const LabelSet& zero_labels = neighbourhood.zero_labels;
    if (basis == origin ||
        (zero_labels != basis && !degenerate_vertices.insert(zero_labels).second)) {
      continue;
    }
    PolytopeVertex vertex{.support = origin & ~zero_labels, .basis = basis};
    for (size_t i = 0; i < constraint_indices_.size(); ++i) {
      vertex.best_replies[i] = zero_labels[action_count_ + constraint_indices_[i]];
    }
    vertices.push_back(vertex);
  }
  return vertices;
}

Vector BestReplyPolytope::compute_strategy(const PolytopeVertex& vertex, OperationBudget& budget) {
  Vector strategy;
  if (!(tableaus_->small && tableaus_->small->compute_strategy(vertex.basis, strategy, budget))) {
    tableaus_->unbounded.compute_strategy(vertex.basis, strategy, budget);
  }
  return strategy;
}

}  // namespace gradplay::finite
