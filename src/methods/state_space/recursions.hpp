#pragma once

// With the rows in order of time, K + noise = L D Lᵀ, where L_ik = u_iᵀ Φ(t_i − t_k) w_k below a unit
// diagonal. The w are the Kalman gains, the pivots D the innovations' variances, and L⁻¹y the innovations.
// Nothing here inverts a state's covariance, so repeated times and modes that never decay need no care.
// The loops are plain, since at these sizes Eigen's packed loads would wait for the scalar stores before
// them.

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
    transition.forward(explained.transpose());
    transition.forward(means);
  }
  double prior_variance() const { return transition.left().dot(transition.right()); }
  // The variance of the function now, given the earlier rows. It sets `unexplained`.
  double variance() {
    const auto& u = transition.extended_left();
    double total = 0;
    for (Index j = 0; j < explained.cols(); ++j) {
      double sum = transition.right()[j];
      for (Index i = 0; i < explained.rows(); ++i) sum -= u[i] * explained(i, j);
      unexplained[j] = sum;
      total += u[j] * sum;
    }
    return total;
  }
  // Its mean likewise, for each column of targets.
  auto mean() const { return means.lazyProduct(transition.left().transpose()); }

  template <class Gain, class Innovations>
  void absorb(const Gain& gain, double pivot, const Innovations& innovations) {
    for (Index j = 0; j < explained.cols(); ++j) {
      const double own = gain[j];
      for (Index i = 0; i < explained.rows(); ++i) explained(i, j) += pivot * own * gain[i];
      for (Index t = 0; t < means.rows(); ++t) means(t, j) += own * innovations[t];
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
    alpha.resize(targets);
    column_.resize(outer);
    row_.resize(kernel.states());
  }

  // Takes in the next earlier row. Returns its entry of Z's diagonal, and sets `alpha`.
  template <class Gain, class Innovations>
  double absorb(double earlier, const Gain& gain, double pivot, const Innovations& innovations) {
    move_to(earlier);
    const Index states = information.cols();
    const Index outer = information.rows();
    const auto& u = transition.extended_left();
    const double inverse_pivot = 1 / pivot;
    for (Index i = 0; i < outer; ++i) column_[i] = 0;
    double precision = inverse_pivot;
    for (Index j = 0; j < states; ++j) {
      for (Index i = 0; i < outer; ++i) column_[i] += information(i, j) * gain[j];
      double sum = 0;
      for (Index i = 0; i < states; ++i) sum += gain[i] * information(i, j);
      row_[j] = sum;
      precision += sum * gain[j];
    }
    double squared_alpha = 0;
    for (Index t = 0; t < alpha.size(); ++t) {
      double sum = inverse_pivot * innovations[t];
      for (Index j = 0; j < states; ++j) sum -= weights(t, j) * gain[j];
      alpha[t] = sum;
      squared_alpha += sum * sum;
    }
    for (Index i = 0; i < outer; ++i) {
      double moment = column_[i] + 0.5 * (squared_alpha - precision) * u[i];
      for (Index t = 0; t < alpha.size(); ++t) {
        moment += alpha[t] * weights(t, i);
        weights(t, i) += u[i] * alpha[t];
      }
      if constexpr (kIsExtended) moments[i] += transition.extended_powers()[i] * moment;
    }
    for (Index j = 0; j < states; ++j) {
      const double along = precision * u[j] - row_[j];
      const double across = u[j];
      for (Index i = 0; i < outer; ++i) information(i, j) += along * u[i] - across * column_[i];
    }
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
    transition.template backward<kIsExtended>(information.transpose());
    transition.template backward<kIsExtended>(weights);
  }

  Eigen::Matrix<double, kOuter, 1> column_;
  typename Shapes::Row row_;
};

}  // namespace krig::detail
