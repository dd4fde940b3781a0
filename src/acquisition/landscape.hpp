#pragma once

#include "acquisition/domain.hpp"

namespace krig::detail {

// Designs, stacked by rows, with a score for each.
struct Designs {
  Matrix x;
  Vector scores;
};

// The uses of a seed, which must not share numbers.
enum class Draw { base_samples, raw_points, nearby_points, reference_points, path };

// A function as the search sees it. It scores designs, stacked by rows. A design is a set of q points and
// then inner_points() more, over which the score is maximised too.
class Landscape {
 public:
  virtual ~Landscape() = default;

  virtual const Domain& domain() const = 0;
  // The points not to suggest, and how many of them are pending.
  virtual Matrix taken() const = 0;
  virtual Index pending_count() const { return 0; }
  // Points near which the score is likely to peak; perhaps none.
  virtual const Matrix& hints() const = 0;
  virtual std::uint64_t seed(Draw use) const = 0;
  // The precision of the scores.
  virtual Real real() const = 0;

  // Whether differences of scores have no units.
  virtual bool is_logarithmic() const { return false; }
  virtual Index inner_points() const { return 0; }
  // The designs of these sets, with good inner points to start from.
  virtual Designs complete(const MatrixRef& sets, Index q) const {
    return {sets, score(sets, q, false).value};
  }
  // The gradient has the designs' shape, or is empty.
  virtual AcquisitionGradient score(const MatrixRef& designs, Index q, bool with_gradient) const = 0;
};

}  // namespace krig::detail
