#include "analysis/finite/equilibrium_set.h"

#include <algorithm>

namespace gradplay::finite {

// Gram-Schmidt orthogonalisation with pivoting.
int compute_affine_dimension(std::vector<Vector> points, double tolerance) {
  const Vector origin = points[0];
  for (Vector& point : points) point -= origin;
  for (int dimension = 0;; ++dimension) {
    Vector direction =
        *std::ranges::max_element(points, {}, [](const Vector& point) { return point.norm(); });
    if (!(direction.norm() > tolerance)) return dimension;
    direction.normalize();
    for (Vector& point : points) point -= point.dot(direction) * direction;
  }
}

}  // namespace gradplay::finite
