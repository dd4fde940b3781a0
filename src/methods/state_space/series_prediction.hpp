#pragma once

#include "methods/state_space/series_system.hpp"

namespace krig::detail {

// For m points with covariances k to the rows, and A = K + noise.
struct SeriesMoments {
  Matrix projections;  // m × (1 + p): kᵀA⁻¹[residual, H]
  Vector variances;    // The prior's less kᵀA⁻¹k
  // Their derivatives by the time, or empty.
  Matrix projection_slopes{};
  Vector variance_slopes{};
};

// The moments at x, without LatentPosterior::known_mean(), and with a trend if there is one. The gradients
// are empty unless there are slopes.
PredictionWithGradient series_prediction(const BoundModel& model, const Trend* trend, Index column,
                                         const MatrixRef& x, SeriesMoments moments);

// Predicts at any times in O(n + m), and at one in a time that does not grow with n. It keeps the filter's
// and the smoother's states every few rows, and replays the rows between. It keeps a reference to the system.
class SeriesPredictor {
 public:
  explicit SeriesPredictor(const SeriesSystem& system);

  SeriesMoments moments_at(const Eigen::Ref<const Vector>& times, bool with_slopes) const;

 private:
  // Of one run of rows: the filter before it, and the smoother after it.
  struct Checkpoint {
    Matrix explained;
    Matrix means;
    Matrix information;
    Matrix weights;
  };
  // Whether a point comes after or before the rows of the same time.
  enum class Side { after, before };
  template <int States>
  class Replay;

  SeriesMoments moments_from(Side side, const Eigen::Ref<const Vector>& times, bool with_slopes) const;

  const SeriesSystem& system_;
  Index run_length_;
  // The root of the largest diagonal entry that the smoother's information has had for each state. Its
  // rounding errors are in proportion.
  Vector information_scales_;
  std::vector<Checkpoint> checkpoints_;
};

}  // namespace krig::detail
