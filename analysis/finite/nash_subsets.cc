#include "analysis/finite/nash_subsets.h"

#include <boost/dynamic_bitset.hpp>
#include <boost/pending/disjoint_sets.hpp>

namespace gradplay::finite {
namespace {

// The vertices are exact up to the rounding of each coordinate.
constexpr double kRankTolerance = 1e-13;
// Limits the adjacency matrix to 32 MB.
constexpr size_t kMaxDegenerateCount = 16'384;
constexpr size_t kMaxListedVertexCount = 4 * kMaxEquilibriumCount;

using NodeSet = boost::dynamic_bitset<>;

// The segment between two equilibria consists of equilibria if and only if this holds.
bool are_interchangeable(const ExtremeEquilibrium& a, const ExtremeEquilibrium& b) {
  return ((a.support | b.support) & ~(a.best_replies & b.best_replies)).none();
}

// The Bron-Kerbosch algorithm with pivoting.
struct CliqueEnumerator {
  const std::vector<NodeSet>& adjacency;
  OperationBudget& budget;
  std::vector<size_t> clique;
  std::vector<std::vector<size_t>> maximal_cliques;
  size_t listed_node_count = 0;

  // Returns false at a limit.
  bool extend_clique(NodeSet candidates, NodeSet excluded) {
    const NodeSet nodes = candidates | excluded;
    if (nodes.none()) {
      maximal_cliques.push_back(clique);
      return (listed_node_count += clique.size()) <= kMaxListedVertexCount;
    }
    if (!budget.spend(static_cast<double>(nodes.count() * (nodes.num_blocks() + 50)))) return false;
    NodeSet branches = candidates;
    size_t branch_count = branches.count();
    for (size_t k = nodes.find_first(); k != NodeSet::npos; k = nodes.find_next(k)) {
      NodeSet non_neighbours = candidates - adjacency[k];
      if (non_neighbours.count() >= branch_count) continue;
      branches = std::move(non_neighbours);
      branch_count = branches.count();
    }
    for (size_t k = branches.find_first(); k != NodeSet::npos; k = branches.find_next(k)) {
      clique.push_back(k);
      if (!extend_clique(candidates & adjacency[k], excluded & adjacency[k])) return false;
      clique.pop_back();
      candidates.reset(k);
      excluded.set(k);
    }
    return true;
  }
};

}  // namespace

std::optional<std::vector<EquilibriumSet>> find_maximal_nash_subsets(
    const std::vector<ExtremeEquilibrium>& equilibria, OperationBudget& budget) {
  std::vector<EquilibriumSet> sets;
  // An extreme equilibrium that plays all best replies is isolated.
  std::vector<const ExtremeEquilibrium*> nodes;
  for (const ExtremeEquilibrium& equilibrium : equilibria) {
    if (equilibrium.support == equilibrium.best_replies) {
      sets.push_back({{equilibrium.profile}, 0, true, static_cast<int>(sets.size())});
    } else {
      nodes.push_back(&equilibrium);
    }
  }
  if (nodes.empty()) return sets;
  if (nodes.size() > kMaxDegenerateCount) return std::nullopt;

  std::vector<NodeSet> adjacency(nodes.size(), NodeSet(nodes.size()));
  boost::disjoint_sets_with_storage<> components(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (!are_interchangeable(*nodes[i], *nodes[j])) continue;
      adjacency[i][j] = adjacency[j][i] = true;
      components.union_set(i, j);
    }
  }
  CliqueEnumerator enumerator{adjacency, budget};
  if (!enumerator.extend_clique(~NodeSet(nodes.size()), NodeSet(nodes.size()))) return std::nullopt;

  const size_t isolated_count = sets.size();
  for (const std::vector<size_t>& clique : enumerator.maximal_cliques) {
    EquilibriumSet& set = sets.emplace_back();
    for (const size_t k : clique) set.points.push_back(nodes[k]->profile);
    set.dimension = compute_affine_dimension(set.points, kRankTolerance);
    set.is_convex = true;
    set.component_index = static_cast<int>(isolated_count + components.find_set(clique[0]));
  }
  return sets;
}

}  // namespace gradplay::finite
