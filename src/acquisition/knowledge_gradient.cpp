// The one-shot form: each draw of the results has an inner point, at which its posterior mean is taken, and
// the optimiser moves the set and the inner points together.

#include "acquisition/averaged.hpp"
#include "acquisition/search.hpp"

namespace krig::detail {
namespace {

class KnowledgeGradient final : public Criterion {
 public:
  KnowledgeGradient(const Posterior& posterior, const Box& box, const KnowledgeGradientArguments& arguments)
      : Criterion(posterior, box, arguments.pending, arguments.seed),
        samples_(arguments.samples),
        base_seed_(seed(Draw::base_samples)),
        costs_(arguments.costs) {
    aim_at(arguments.goal, /*chooses_fidelity=*/costs_.size() > 0);
    check_costs();
    Box top = box;
    top.lower = at_top(box.lower.transpose()).transpose();
    check_count("samples", samples_, 2);
    require_gaussian_noise("the knowledge gradient");
    const auto bound = [&](double deviations) {
      return upper_confidence_bound(
          posterior, top, {.goal = arguments.goal, .deviations = deviations, .seed = arguments.seed});
    };
    const Designs peaks = ranked_points(*Access::state(bound(0)), {}, "");
    best_mean_ = peaks.scores(0);
    const Matrix spread = at_top(domain().fill(512, seed(Draw::reference_points)));
    const Matrix hopeful = spread(descending_order(bound(2).value(spread)), Eigen::all);
    anchors_ = with_distinct(domain(), peaks.x.topRows(1), peaks.x, 15);
    set_hints(anchors_);
    anchors_ = with_distinct(domain(), anchors_, hopeful, 48);
  }

  bool scores_sets() const override { return true; }
  Index inner_points() const override { return samples_; }
  double worth(const Vector& scores) const override { return scores(scores.size() - 1); }

  // Each inner point is the best, in its draw, of the anchors and the experiments themselves.
  Designs complete(const MatrixRef& x, Index q) const override {
    const Index rows = q + samples_;
    Designs designs{Matrix(x.rows() / q * rows, x.cols()), Vector::Zero(x.rows() / q)};
    const Index most = sets_at_once(q);
    const Matrix shared = stacked(anchors_, at_top(domain().nearest(pending())));
    for (Index first = 0; first < x.rows() / q; first += most) {
      const Index sets = std::min(most, x.rows() / q - first);
      const MatrixRef piece = x.middleRows(first * q, sets * q);
      const Matrix own = at_top(domain().nearest(piece));
      const Fantasy fantasy = fantasy_of(piece, sets, q);
      const Matrix at_shared = sign() * fantasy.predict(shared).mean;
      const Matrix at_own = sign() * fantasy.predict(own, TestPoints::per_set).mean;
      for (Index set = 0; set < sets; ++set) {
        auto design = designs.x.middleRows((first + set) * rows, rows);
        design.topRows(q) = piece.middleRows(set * q, q);
        for (Index j = 0; j < samples_; ++j) {
          Index anchor = 0;
          Index member = 0;
          const double of_anchor =
              at_shared.col(j).segment(set * shared.rows(), shared.rows()).maxCoeff(&anchor);
          const double of_member = at_own.col(j).segment(set * q, q).maxCoeff(&member);
          designs.scores(first + set) +=
              (std::max(of_anchor, of_member) - best_mean_) / static_cast<double>(samples_);
          if (of_anchor >= of_member) {
            design.row(q + j) = shared.row(anchor);
          } else {
            design.row(q + j) = own.row(set * q + member);
          }
        }
        designs.scores(first + set) /= cost_of(design.topRows(q));
      }
    }
    return designs;
  }

 private:
  std::shared_ptr<Criterion> clone() const override { return std::make_shared<KnowledgeGradient>(*this); }
  Index numbers_per_point() const override { return anchors_.rows(); }

  void check_costs() const {
    if (costs_.size() == 0) return;
    if (model().layout().index_column() < 0)
      throw InvalidArgument("costs need a model with an output for each fidelity");
    check_matrix("costs", costs_, model().layout().groups(), 1);
    if (costs_.minCoeff() <= 0) throw InvalidArgument("costs must be above 0");
  }
  // The same points at the box's highest fidelity.
  Matrix at_top(Matrix x) const {
    if (const int index = model().layout().index_column(); costs_.size() > 0)
      x.col(index).setConstant(domain()[index].upper);
    return x;
  }
  // Of a set and the pending points.
  double cost_of(const MatrixRef& set) const {
    if (costs_.size() == 0) return 1;
    const Vector levels = stacked(pending(), set).col(model().layout().index_column());
    return levels.unaryExpr([&](double level) { return costs_(std::lround(level)); }).sum();
  }

  Fantasy fantasy_of(const MatrixRef& designs, Index sets, Index q) const {
    Candidates candidates = after_pending(designs, sets, q);
    candidates.base_samples = sobol_normal(pending().rows() + q, samples_, base_seed_);
    // Centred draws leave the average mean at any one point as it is, so that no set seems to lose.
    const Vector centre = candidates.base_samples.rowwise().mean();
    candidates.base_samples.colwise() -= centre;
    return observe(std::move(candidates));
  }

  AcquisitionGradient score_piece(const MatrixRef& designs, Index q, bool with_gradient) const override {
    const Index rows = q + samples_;
    const Index sets = designs.rows() / rows;
    Matrix inner(sets * samples_, designs.cols());
    for (Index set = 0; set < sets; ++set)
      inner.middleRows(set * samples_, samples_) = designs.middleRows(set * rows + q, samples_);
    const Fantasy fantasy = fantasy_of(designs, sets, q);
    FantasyGradient gradient;
    if (with_gradient) {
      const FantasyWeights weights{
          .mean = Matrix::Constant(inner.rows(), 1, sign() / static_cast<double>(samples_))};
      gradient = fantasy.gradient(inner, weights, TestPoints::per_sample);
    } else {
      gradient.prediction = fantasy.predict(inner, TestPoints::per_sample);
    }
    const Vector gains = sign() * gradient.prediction.mean.col(0).array() - best_mean_;
    AcquisitionGradient result{Vector(sets), {}};
    const auto cost = [&](Index set) { return cost_of(designs.middleRows(set * rows, q)); };
    for (Index set = 0; set < sets; ++set)
      result.value(set) = gains.segment(set * samples_, samples_).mean() / cost(set);
    if (!with_gradient) return result;

    result.gradient.resize(designs.rows(), designs.cols());
    take_gradient(gradient.x_new, sets, q, result.gradient);
    for (Index set = 0; set < sets; ++set) {
      result.gradient.middleRows(set * rows + q, samples_) =
          gradient.x_test.middleRows(set * samples_, samples_);
      result.gradient.middleRows(set * rows, rows) /= cost(set);
    }
    return result;
  }

  Index samples_;
  std::uint64_t base_seed_;  // Kept as a batch grows, so that its values can be compared
  Vector costs_;
  double best_mean_ = 0;  // Times sign()
  Matrix anchors_;        // The peaks of the mean, and points that could become one
};

}  // namespace
}  // namespace krig::detail

krig::Acquisition krig::knowledge_gradient(const Posterior& posterior, const Box& box,
                                           const KnowledgeGradientArguments& arguments) {
  // The draws of the hyperparameters share the samples.
  const auto draws = static_cast<Index>(detail::member_count(posterior));
  KnowledgeGradientArguments each = arguments;
  if (arguments.samples >= 2)
    each.samples = std::max<Index>(arguments.samples / draws, std::min<Index>(arguments.samples, 4));
  return detail::make_acquisition<detail::KnowledgeGradient>(posterior, box, each);
}
