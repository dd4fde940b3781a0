#pragma once

// With the rows in order of time, K + noise = L D Lᵀ, where L_ik = u_iᵀ Φ(t_i − t_k) w_k below a unit
// diagonal. The w are the Kalman gains, the pivots D the innovations' variances, and L⁻¹y the innovations.
// Nothing here inverts a state's covariance, so repeated times and modes that never decay need no care.

#include "methods/state_space/transition.hpp"

namespace krig::detail {

// The Kalman filter. It keeps the covariance that earlier rows explain, so it needs no process noise.
template <int States>
struct Filter {
  using Shapes = SeriesShapes<States>;

  Filter(const SeriesKernel& kernel, Index targets, double start)
      : transition(kernel), time(start), unexplained(kernel.states()) {
    explained.setZero(kernel.states(), kernel.states());
    means.setZero(targets, kernel.states());
  }

  void move_to(double later) {
    transition.span(time, later);
    time = later;
    transition.forward(explained);
    explained.transposeInPlace();
    transition.forward(explained);
    transition.forward(means);
  }
  double prior_variance() const { return transition.left().dot(transition.right()); }
  // The variance of the function now, given the earlier rows. It sets `unexplained`.
  double variance() {
    unexplained.noalias() = transition.right() - transition.left().lazyProduct(explained);
    return transition.left().dot(unexplained);
  }
  // Its mean likewise, for each column of targets.
  auto mean() const { return means.lazyProduct(transition.left().transpose()); }

  template <class Gain, class Innovations>
  void absorb(const Gain& gain, double pivot, const Innovations& innovations) {
    for (Index j = 0; j < explained.cols(); ++j) {
      explained.col(j) += (pivot * gain[j]) * gain.transpose();
      means.col(j) += gain[j] * innovations;
    }
  }

  Transition<States> transition;
  double time;
  typename Shapes::Square explained;                      // Σ_k d_k (Φ w_k)(Φ w_k)ᵀ
  Eigen::Matrix<double, Shapes::kTargets, States> means;  // Σ_k innovation_k (Φ w_k)ᵀ
  typename Shapes::Row unexplained;                       // (v − explained u)ᵀ, the pivot times the gain
};

// The Bryson-Frazier smoother, which is Takahashi's recurrence for Z = (K + noise)⁻¹. With U_i = Φᵀ u_i for
// the later rows i, it keeps Σ_ij U_i Z_ij U_jᵀ and Σ_i α_i U_iᵀ, where α = Z y.
template <int States, bool kIsExtended>
struct Smoother {
  using Shapes = SeriesShapes<States>;
  static constexpr int kOuter = kIsExtended ? Shapes::kExtended : States;

  Smoother(const SeriesKernel& kernel, Index targets, double start) : transition(kernel), time(start) {
    const Index outer = kIsExtended ? kernel.extended_states() : kernel.states();
    information.setZero(outer, kernel.states());
    weights.setZero(targets, outer);
    moments.setZero(outer);
  }

  // Takes in the next earlier row. Returns its entry of Z's diagonal, and sets `alpha`.
  template <class Gain, class Innovations>
  double absorb(double earlier, const Gain& gain, double pivot, const Innovations& innovations) {
    move_to(earlier);
    const Index states = information.cols();
    const auto u = transition.extended_left().template head<kOuter>(information.rows());
    const double inverse_pivot = 1 / pivot;
    column_.noalias() = information.lazyProduct(gain.transpose());
    row_.noalias() = gain.lazyProduct(information.template topRows<States>(states));
    const double precision = inverse_pivot + row_.dot(gain);
    alpha.noalias() =
        inverse_pivot * innovations - weights.template leftCols<States>(states).lazyProduct(gain.transpose());
    if constexpr (kIsExtended) {
      moments.noalias() += transition.extended_powers().cwiseProduct(
          alpha.transpose().lazyProduct(weights) + column_.transpose() +
          0.5 * (alpha.squaredNorm() - precision) * u);
    }
    for (Index j = 0; j < states; ++j)
      information.col(j) += (precision * u[j] - row_[j]) * u.transpose() - u[j] * column_;
    for (Index j = 0; j < weights.cols(); ++j) weights.col(j) += u[j] * alpha;
    return precision;
  }

  Transition<States> transition;
  double time;
  Eigen::Matrix<double, kOuter, States> information;
  Eigen::Matrix<double, Shapes::kTargets, kOuter> weights;
  typename Shapes::Targets alpha;
  // If extended: those of SeriesKernel::parameter_gradient(), for the weights (ααᵀ − Z) / 2.
  Eigen::Matrix<double, 1, kOuter> moments;

 private:
  void move_to(double earlier) {
    transition.span(time, earlier);
    time = earlier;
    transition.backward(information);
    transposed_ = information.transpose();
    transition.template backward<kIsExtended>(transposed_);
    information = transposed_.transpose();
    transition.template backward<kIsExtended>(weights);
  }

  Eigen::Matrix<double, States, kOuter> transposed_;
  Eigen::Matrix<double, kOuter, 1> column_;
  typename Shapes::Row row_;
};

}  // namespace krig::detail
