#pragma once

#include <string>

#include "acquisition/landscape.hpp"

namespace krig::detail {

// What a climb may move: continuous inputs; integers too, as if they were continuous; or only the
// continuous inputs of inner points.
enum class Freedom { continuous, relaxed, inner };

// Takes each design to a local maximum by L-BFGS-B, or under constraints by projected gradients. Each step
// scores all that are still moving as one batch.
Designs climb(const Landscape& landscape, Matrix designs, Index q, Freedom freedom,
              const SearchOptions& options, const std::string& stage);

// The designs of these sets, with the inner points at their best.
Matrix settled_designs(const Landscape& landscape, const MatrixRef& sets, Index q);

}  // namespace krig::detail
