#include "acquisition/averaged.hpp"

namespace krig::detail {
namespace {

// A design holds each part's inner points in turn.
class Averaged final : public Criterion {
 public:
  Averaged(const Posterior& posterior, const Box& box, std::uint64_t seed, std::vector<CriterionPtr> parts,
           Vector weights)
      : Criterion(posterior, box, parts.front()->pending(), seed),
        parts_(std::move(parts)),
        weights_(std::move(weights)) {
    set_hints(parts_.front()->hints());
  }

  bool scores_sets() const override { return parts_.front()->scores_sets(); }
  bool is_logarithmic() const override { return parts_.front()->is_logarithmic(); }
  Index inner_points() const override { return std::ssize(parts_) * each(); }
  double worth(const Vector& scores) const override { return parts_.front()->worth(scores); }

  Designs complete(const MatrixRef& sets, Index q) const override {
    const Index count = sets.rows() / q;
    Matrix designs(count * (q + inner_points()), sets.cols());
    Matrix scores(count, weights_.size());
    for (Index k = 0; k < weights_.size(); ++k) {
      const Designs own = parts_[k]->complete(sets, q);
      designs(rows_of_part(k, q, count), Eigen::all) = own.x;
      scores.col(k) = own.scores;
    }
    return {std::move(designs), combined(scores)};
  }

 private:
  Index each() const { return parts_.front()->inner_points(); }
  std::shared_ptr<Criterion> clone() const override { return std::make_shared<Averaged>(*this); }
  Index numbers_per_point() const override { return weights_.size(); }
  void absorb_pending() override {
    for (CriterionPtr& part : parts_)
      part = part->with_more_pending(pending().bottomRows(pending().rows() - part->pending().rows()));
  }

  std::vector<Index> rows_of_part(Index k, Index q, Index sets) const {
    std::vector<Index> rows;
    for (Index set = 0; set < sets; ++set) {
      for (Index i = 0; i < q + each(); ++i)
        rows.push_back(set * (q + inner_points()) + i + (i < q ? 0 : k * each()));
    }
    return rows;
  }

  // The average of each row, or the logarithm of that of their exponentials. It leaves its derivatives in
  // `scores`.
  Vector combined(Matrix& scores) const {
    Vector result(scores.rows());
    for (Index i = 0; i < scores.rows(); ++i) {
      const double top = scores.row(i).maxCoeff();
      if (is_logarithmic()) {
        for (Index k = 0; k < weights_.size(); ++k) scores(i, k) = weights_(k) * std::exp(scores(i, k) - top);
        result(i) = top + std::log(scores.row(i).sum());
        scores.row(i) /= scores.row(i).sum();
      } else {
        result(i) = scores.row(i).dot(weights_);
        scores.row(i) = weights_.transpose();
      }
    }
    return result;
  }

  AcquisitionGradient score_piece(const MatrixRef& designs, Index q, bool with_gradient) const override {
    const Index sets = designs.rows() / (q + inner_points());
    Matrix shares(sets, weights_.size());
    std::vector<Matrix> gradients;
    for (Index k = 0; k < weights_.size(); ++k) {
      AcquisitionGradient own =
          parts_[k]->score(designs(rows_of_part(k, q, sets), Eigen::all), q, with_gradient);
      shares.col(k) = own.value;
      gradients.push_back(std::move(own.gradient));
    }
    AcquisitionGradient result{combined(shares),
                               Matrix::Zero(with_gradient ? designs.rows() : 0, designs.cols())};
    for (Index k = 0; with_gradient && k < weights_.size(); ++k) {
      const std::vector<Index> rows = rows_of_part(k, q, sets);
      for (Index i = 0; i < std::ssize(rows); ++i)
        result.gradient.row(rows[i]) += shares(i / (q + each()), k) * gradients[k].row(i);
    }
    return result;
  }

  std::vector<CriterionPtr> parts_;
  Vector weights_;
};

}  // namespace

Posterior member_of(const Posterior& posterior, std::size_t draw) {
  const PosteriorState& state = state_of(posterior);
  require_one_latent(state, "acquisition functions");
  return state.mixture ? state.mixture->members[draw % state.mixture->members.size()]
                       : without_transform(posterior);
}

CriterionPtr averaged(const Posterior& posterior, const Box& box, std::uint64_t seed, std::size_t count,
                      const std::function<CriterionPtr(std::size_t)>& make) {
  if (count == 1) return make(0);
  std::vector<CriterionPtr> parts(count);
  for (std::size_t draw = 0; draw < count; ++draw) parts[draw] = make(draw);
  const Vector own = posterior.member_weights();
  const Vector weights = Vector::NullaryExpr(std::ssize(parts), [&](Index k) { return own(k % own.size()); });
  return std::make_shared<Averaged>(without_transform(posterior), box, seed, std::move(parts),
                                    weights / weights.sum());
}

}  // namespace krig::detail
