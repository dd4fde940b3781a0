#pragma once

#include "acquisition/climb.hpp"

namespace krig::detail {

// Throws InvalidArgument, naming what is out of range.
void check_search(Index count, const SearchOptions& options);

// Single points of the domain from the best score down: the peaks that climbs reached, and the raw samples.
Designs ranked_points(const Landscape& landscape, const SearchOptions& options, const std::string& stage);

// `taken`, and then the first `count` rows of `points`, or fewer, that repeat nothing above them.
Matrix with_distinct(const Domain& domain, Matrix taken, const MatrixRef& points, Index count);

}  // namespace krig::detail
