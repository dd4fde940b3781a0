#pragma once

#include <memory>
#include <string_view>

#include "acquisition/landscape.hpp"
#include "core/memory_error.hpp"
#include "posterior/posterior_state.hpp"

namespace krig::detail {

inline const BoundModel& model_of(const Posterior& posterior) { return state_of(posterior).problem->model; }

class Criterion;
using CriterionPtr = std::shared_ptr<const Criterion>;

// An acquisition function of a posterior over a box.
class Criterion : public Landscape {
 public:
  Criterion& operator=(const Criterion&) = delete;

  const Posterior& posterior() const { return posterior_; }
  const BoundModel& model() const { return model_of(posterior_); }
  const Domain& domain() const final { return domain_; }
  const Matrix& pending() const { return pending_; }
  Index pending_count() const final { return pending_.rows(); }
  // The pending points, and rows observed without noise.
  Matrix taken() const final { return stacked(exact_rows_, pending_); }
  const Matrix& hints() const final { return hints_; }
  // It changes as data or pending points arrive, so that a loop with one seed does not repeat its draws.
  std::uint64_t seed(Draw use) const final;
  Real real() const final { return model().real(); }

  virtual bool scores_sets() const { return false; }
  // Work is done in pieces of bounded memory.
  AcquisitionGradient score(const MatrixRef& designs, Index q, bool with_gradient) const final;
  // The worth of a batch, from the scores of its points with the earlier ones pending.
  virtual double worth(const Vector& scores) const { return scores.sum(); }

  CriterionPtr with_more_pending(const MatrixRef& points) const;

 protected:
  // Throws InvalidArgument.
  Criterion(const Posterior& posterior, const Box& box, const Matrix& pending, std::uint64_t seed);
  Criterion(const Criterion&) = default;

  // For a criterion that seeks an optimum: the box must hold an index column, unless that is a fidelity.
  void aim_at(Goal goal, bool chooses_fidelity = false);
  // +1 to maximise and −1 to minimise.
  double sign() const { return sign_; }
  // The training inputs moved into the box, from the best posterior mean down.
  Matrix ranked_inputs() const;
  // A few points spread over the box.
  Matrix typical_points() const { return domain_.fill(16, 0); }
  void set_hints(const MatrixRef& ranked);
  // Throws Unsupported, with the criterion's name.
  void require_gaussian_noise(std::string_view name) const;

  // The candidates in which the pending points come before the first `count` rows of each of b designs.
  Candidates after_pending(const MatrixRef& designs, Index sets, Index count) const;
  // The fantasy in which they are observed with the likelihood's noise, or the average of per-row noise.
  Fantasy observe(Candidates candidates) const;
  // Copies a gradient by those candidates into one by the designs.
  void take_gradient(const Matrix& by_candidates, Index sets, Index count, Matrix& by_designs) const;

  // How many sets may be scored at once.
  Index sets_at_once(Index q) const;

 private:
  virtual std::shared_ptr<Criterion> clone() const = 0;
  // Brings up to date whatever depends on pending().
  virtual void absorb_pending() {}
  virtual AcquisitionGradient score_piece(const MatrixRef& designs, Index q, bool with_gradient) const = 0;
  // The numbers that each point of a design needs, apart from its covariances with the data.
  virtual Index numbers_per_point() const { return 0; }

  Posterior posterior_;
  Domain domain_;
  Matrix pending_;
  Matrix exact_rows_;
  Matrix hints_;
  std::uint64_t seed_;
  double sign_ = 1;
};

// Throws InvalidArgument, naming the argument, unless least ≤ value ≤ most.
void check_count(std::string_view name, Index value, Index least, Index most = Index{1} << 24);

}  // namespace krig::detail
