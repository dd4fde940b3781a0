#include "krig/model_selection.hpp"

#include <fmt/core.h>

#include "backend/select.hpp"
#include "fit/guess.hpp"
#include "posterior/composite.hpp"

namespace krig::detail {
namespace {

constexpr double kSmoothest = 0;  // Stands for rbf among the values of nu

// One candidate, before it is fitted.
struct Recipe {
  std::vector<double> roughness;  // Of each scale, the longest first
  bool is_rotated = false;
  bool has_trend = false;

  std::string name() const {
    std::string text;
    for (const double nu : roughness)
      text += (text.empty() ? "" : " + ") + (nu == kSmoothest ? "rbf" : fmt::format("matern {}/2", 2 * nu));
    return text + (is_rotated ? ", rotated" : "") + (has_trend ? ", linear trend" : "");
  }
};

struct Contender {
  Recipe recipe;
  std::optional<Posterior> posterior{};  // Nothing if the rows do not determine it
  ModelCandidate result{.score = -HUGE_VAL};
};

class Selector {
 public:
  Selector(const GP& base, const MatrixRef& x, const MatrixRef& y, const Options& options,
           const FitOptions& fit_options)
      : base_(base),
        trial_(base),
        x_(x),
        y_(y),
        options_(options),
        fit_options_(fit_options),
        layout_(base.kernel(), x.cols()) {
    for (const KernelNode* leaf : leaves_of(base.kernel())) {
      if (leaf->family == Family::matern && slot_ == nullptr) slot_ = leaf;
    }
    choose_rows();
  }

  ModelSelection run() {
    contend({{{2.5}}});
    // The likelihoods compare only under one transform.
    trial_ = trial_.with_transform(
        best().posterior->model().transform());  // NOLINT(bugprone-unchecked-optional-access)
    if (slot_ != nullptr && !slot_->derivative) {
      std::vector<Recipe> shapes{{{2.5, 2.5}}, {{1.5, 0.5}}, {{1.5}}, {{0.5}}};
      if (!needs_filter_) shapes.push_back({{kSmoothest}});
      contend(shapes);
    }
    contend(refinements_of(best().recipe));
    std::ranges::stable_sort(contenders_, std::greater(),
                             [](const Contender& own) { return own.result.score; });

    const Posterior posterior = finish(contenders_.front());
    ModelSelection selection{posterior, posterior.summary(), {}, some_y_.size()};
    for (const Contender& contender : contenders_) {
      if (contender.posterior) selection.candidates.push_back(contender.result);
    }
    return selection;
  }

 private:
  // All candidates have the same rows and method, which are those that are quick.
  void choose_rows() {
    constexpr Index kMostDenseRows = 1000;
    constexpr Index kMostRowsInLinearTime = 16000;
    constexpr Index kNeighbours = 15;
    some_x_ = x_;
    some_y_ = y_;
    if (x_.rows() <= kMostDenseRows) return;
    const bool is_linear =
        base_.likelihood().is_gaussian() && layout_.index_column() < 0 && x_.cols() <= kFewColumns;
    needs_filter_ = is_linear && x_.cols() == 1;
    trial_ =
        Access::with_method(GP(base_.kernel(), base_.likelihood(), base_.mean()), base_.requested_method());
    if (is_linear && !needs_filter_)
      trial_ = VecchiaGP(base_.kernel(), base_.likelihood(), {kNeighbours}, base_.mean());
    const DataScales scales(GP(base_.kernel(), GaussianLikelihood(), Mean::constant()), layout_, x_, y_);
    std::vector<Index> rows = subset_order(layout_, scales, x_, options_.seed);
    rows.resize(std::min(x_.rows(), is_linear ? kMostRowsInLinearTime : kMostDenseRows));
    some_x_ = x_(rows, Eigen::all);
    some_y_ = y_(rows, 0);
    if (base_.likelihood().is_per_row())
      trial_ = with_row_noise(trial_, base_.likelihood().row_noise()(rows));
    trial_ = trial_.with_transform(base_.transform());
    is_quick_form_ = true;
  }

  std::vector<Recipe> refinements_of(const Recipe& shape) const {
    const std::size_t columns =
        slot_ == nullptr || slot_->radius || slot_->derivative ? 0 : layout_.dims_of(*slot_).size();
    const bool may_rotate = columns == 2 || columns == 3;
    const Mean::Kind mean = base_.mean().kind();
    // A trend in longitude would break where that wraps round.
    const bool may_slope = (mean == Mean::Kind::automatic || mean == Mean::Kind::constant) &&
                           base_.likelihood().is_gaussian() && base_.inducing_count() == 0 &&
                           !layout_.has_derivatives() && slot_ != nullptr && !slot_->radius &&
                           some_x_.rows() > 2 * (x_.cols() + 1) * layout_.groups();
    std::vector<Recipe> recipes;
    if (may_rotate && may_slope) recipes.push_back({shape.roughness, true, true});
    if (may_rotate) recipes.push_back({shape.roughness, true, false});
    if (may_slope) recipes.push_back({shape.roughness, false, true});
    // A diagonal grain makes a smooth field look rough along the axes.
    for (const double nu : {2.5, kSmoothest}) {
      if (may_rotate && shape.roughness != std::vector{nu}) recipes.push_back({{nu}, true, false});
    }
    return recipes;
  }

  Kernel kernel_for(const Recipe& recipe) const {
    return with_leaves(base_.kernel(), [&](const KernelNode& leaf) {
      if (&leaf != slot_) return make_leaf(leaf);
      const std::size_t columns = layout_.dims_of(leaf).size();
      const Value angle = !recipe.is_rotated ? Value() : columns == 2 ? Value(0) : Value{0, 0, 0};
      std::optional<Kernel> sum;
      for (const double nu : recipe.roughness) {
        const Kernel term = nu == kSmoothest
                                ? rbf({{}, leaf.dims, leaf.derivative, angle, leaf.radius})
                                : matern({nu, {}, leaf.dims, leaf.derivative, angle, leaf.radius});
        // The base has a variance for the whole, so a second scale's is relative.
        sum = sum ? *sum + Value() * term : term;
      }
      return root_of(sum.value_or(base_.kernel()));
    });
  }

  static GP shaped(const GP& gp, const Kernel& kernel, const Recipe& recipe) {
    return Access::with_mean(Access::with_kernel(gp, kernel), recipe.has_trend ? Mean::linear() : gp.mean());
  }

  // A trend's coefficients have a flat prior, whose height would decide the ranking. They are set to their
  // estimates, and counted as parameters.
  static double comparable_likelihood(const Posterior& posterior) {
    if (posterior.summary().trend.empty()) return posterior.log_marginal_likelihood();
    const PosteriorState& state = state_of(posterior);
    const Problem& rows = *state.problem;
    const GP centred = Access::with_mean(posterior.transformed().model(), Mean::zero());
    return centred.condition(rows.x, rows.y - state.latent->known_mean(rows.x), rows.options)
               .log_marginal_likelihood() +
           state.log_jacobian;
  }

  void evaluate(Contender& contender, const Options& options) const {
    FitOptions fit_options = fit_options_;
    fit_options.hyperparameter_samples = 0;
    const Posterior posterior = shaped(trial_, kernel_for(contender.recipe), contender.recipe)
                                    .fit(some_x_, some_y_, options, fit_options)
                                    .posterior;
    const Index parameters = std::ranges::count(posterior.parameters(), false, &Parameter::fixed) +
                             std::ssize(posterior.summary().trend);
    const double likelihood = comparable_likelihood(posterior);
    contender.result = {contender.recipe.name(), posterior.kernel().to_string(), likelihood, parameters,
                        likelihood - 0.5 * static_cast<double>(parameters) * std::log(some_y_.size())};
    contender.posterior = posterior;
  }

  void contend(const std::vector<Recipe>& recipes) {
    const std::size_t first = contenders_.size();
    for (const Recipe& recipe : recipes) contenders_.push_back({recipe});
    report(options_.progress, {.stage = "comparing models", .step = static_cast<std::int64_t>(first)});
    Options options =
        is_quick_form_
            ? Options{.device = options_.device, .threads = options_.threads, .seed = options_.seed}
            : options_;
    options.progress = nullptr;
    options.iterative.communicator = nullptr;
    cpu_backend(options_.threads).for_each(std::ssize(recipes), [&](Size k) {
      try {
        evaluate(contenders_[first + k], options);
      } catch (const NotPositiveDefinite&) {
        if (first == 0) throw;
      } catch (const Unsupported&) {
        if (first == 0) throw;  // Such as rbf, when the state-space solver was asked for
      }
    });
  }

  const Contender& best() const {
    return *std::ranges::max_element(contenders_, {}, [](const Contender& own) { return own.result.score; });
  }

  Posterior finish(const Contender& winner) const {
    const Posterior& trial =
        *winner.posterior;  // NOLINT(bugprone-unchecked-optional-access): the first never lacks one
    if (!is_quick_form_ && fit_options_.hyperparameter_samples == 0 && !options_.iterative.communicator)
      return trial;
    return shaped(base_, kernel_for(winner.recipe), winner.recipe)
        .with_transform(trial_.transform())
        .fit(x_, y_, options_, fit_options_)
        .posterior;
  }

  const GP& base_;
  GP trial_;
  const MatrixRef& x_;
  const MatrixRef& y_;
  const Options& options_;
  const FitOptions& fit_options_;
  InputLayout layout_;
  const KernelNode* slot_ = nullptr;  // The leaf that candidates replace
  Matrix some_x_;
  Vector some_y_;
  bool is_quick_form_ = false;
  bool needs_filter_ = false;
  std::vector<Contender> contenders_;
};

}  // namespace
}  // namespace krig::detail

namespace krig {

ModelSelection select_model(const GP& base, const MatrixRef& x, const MatrixRef& y, const Options& options,
                            const FitOptions& fit_options) {
  return detail::guarded([&] {
    detail::check_data(base, x, y, options);
    const GP scaled = detail::Access::with_kernel(base, detail::with_scaled_terms(base.kernel()));
    return detail::Selector(scaled, x, y, options, fit_options).run();
  });
}

ModelSelection select_model(const MatrixRef& x, const MatrixRef& y, const Options& options,
                            const FitOptions& fit_options) {
  return select_model(GP(), x, y, options, fit_options);
}

}  // namespace krig
