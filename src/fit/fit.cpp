#include "fit/fit.hpp"

#include <fmt/core.h>

#include <utility>

#include "backend/select.hpp"
#include "fit/sampling.hpp"
#include "fit/stages.hpp"
#include "inference/estimates.hpp"
#include "posterior/posterior_state.hpp"
#include "solvers/cholesky/cholesky.hpp"
#include "solvers/row_split.hpp"

namespace krig::detail {
namespace {

// Without a method's own parameters. An automatic mean becomes `otherwise`.
GP plain_model(const GP& gp, const Kernel& kernel, const Mean& otherwise) {
  const Mean mean =
      gp.mean().kind() == Mean::Kind::automatic ? with_exposure_of(gp.mean(), otherwise) : gp.mean();
  return Access::with_method(GP(kernel, gp.likelihood(), mean), gp.requested_method());
}

// What one stage of a fit hands to the next. Each vector has the values of all the parameters.
struct Starts {
  std::vector<Vector> rivals;     // Until a stage has raced them, all are optimised; after that, the best
  std::vector<Vector> unraced{};  // Optimised by the first stage after the race, whatever their rank
  bool are_raced = false;
};

enum class Stage { warm_up, last };

class Fitter {
 public:
  Fitter(MethodChoice::Table table, const GP& gp, const MatrixRef& x, const MatrixRef& y,
         const Options& options, const FitOptions& fit_options)
      : asked_(table, gp),
        gp_(gp),
        x_(x),
        y_(y),
        options_(options),
        fit_options_(fit_options),
        guesser_(plain_model(gp, with_scaled_terms(gp.kernel()), Mean::constant()), x, y, options.seed,
                 fit_options),
        plain_(guesser_.completed()),
        whole_(problem_of(plain_, x, y, options)),
        processes_(whole_->backend(), x.rows(), options.iterative.communicator) {}

  Posterior run() {
    check_room_for_posterior();
    check_sampling();
    const ParameterSpace space(whole_->model, guesser_, fit_options_);
    if (!has_own_parameters()) space.check_names(whole_->model, fit_options_);
    if (!guesser_.scales().has_signal) return finish_without_signal(space);

    const Size last = final_rows();
    const InferenceMethod& stepper =
        has_own_parameters() ? asked_.first() : asked_.choose(*whole_, Purpose::fit);
    const InferenceMethod& solver =
        has_own_parameters() ? asked_.first() : asked_.choose(*whole_, Purpose::condition);
    announce_fit(gp_, *whole_, stepper, last, solver);
    Starts starts = first_starts();
    if (fit_options_.restarts) {
      for (const Size rows : warm_up_rows(last, x_.cols(), traits(Purpose::fit))) {
        const GP gp = rows > kDenseWarmUp ? with_own_parameters(plain_) : plain_;
        starts.rivals = finalists(search(gp, space, rows, Stage::warm_up, starts), rows);
        starts.are_raced = true;
      }
    }
    if (!has_own_parameters()) return conclude(plain_, space, last, starts);

    const GP full = with_own_parameters(gp_with(starts.rivals.front()));
    whole_ = problem_of(full, x_, y_, options_);
    const ParameterSpace full_space(whole_->model, guesser_, fit_options_);
    full_space.check_names(whole_->model, fit_options_);
    return conclude(full, full_space, last, {{starts.rivals.front()}, starts.unraced, /*are_raced=*/true});
  }

 private:
  std::shared_ptr<Problem> problem_of(const GP& gp, Matrix x, Vector y, const Options& options) const {
    Summary unused;
    auto problem = MethodChoice(asked_.table(), gp)
                       .make_problem(gp, std::move(x), std::move(y), options, Purpose::fit, unused);
    problem->model.jitter_factors = jitter_factors();
    return problem;
  }
  // From the targets, since the kernel is yet to be learned.
  std::vector<double> jitter_factors() const {
    if (guesser_.layout().groups() == 1) return {};
    const Vector factors = guesser_.scales().signal / guesser_.scales().typical_signal;
    return {factors.begin(), factors.end()};
  }

  // Until they are added, the model is a plain one, which other methods serve.
  bool has_own_parameters() const { return asked_.first().traits().has_own_parameters; }
  GP with_own_parameters(const GP& plain) const {
    return asked_.first().with_own_parameters(gp_, plain, x_, options_);
  }
  // Those of the method for all the rows.
  MethodTraits traits(Purpose purpose) const {
    MethodTraits result =
        has_own_parameters() ? asked_.first().traits() : asked_.choose(*whole_, purpose).traits();
    // Cholesky stands in for a filter, which has no such objective.
    if (result.is_filter && purpose == Purpose::fit &&
        fit_options_.objective != Objective::marginal_likelihood) {
      result.steps_are_linear = result.fits_all_rows = false;
      result.stores_dense_factor = true;
    }
    return result;
  }

  GP gp_with(const Vector& values) {
    whole_->set_parameters(span_of(values));
    return whole_->model.gp();
  }

  // A fit on subsets could take minutes before it found that the factor of all rows has no room.
  void check_room_for_posterior() const {
    if (x_.rows() <= kDenseWarmUp || !traits(Purpose::condition).stores_dense_factor) return;
    const DeviceMatrix factor(whole_->backend(), whole_->real(), x_.rows(), x_.rows());
  }

  Size final_rows() const {
    const MethodTraits method = traits(Purpose::fit);
    if (method.fits_all_rows || fit_options_.all_rows) return x_.rows();
    const Size on_one = CostModel::for_planning(whole_->backend(), {}).affordable_fit_rows(whole_->real());
    // An iterative step costs n², shared among the processes.
    const int sharers = method.is_iterative ? processes_.processes() : 1;
    return std::min(x_.rows(),
                    static_cast<Size>(processes_.least(static_cast<double>(on_one)) * std::sqrt(sharers)));
  }

  Starts first_starts() const {
    const Vector given = values_of(whole_->model.named_parameters());
    if (!fit_options_.restarts) return {{given}, {}, /*are_raced=*/true};
    Starts starts;
    for (const GP& model : starting_models(guesser_, x_.rows(), gp_.likelihood())) {
      const Vector values = plain_values(model);
      if (std::ranges::find(starts.rivals, values) == starts.rivals.end()) starts.rivals.push_back(values);
    }
    // A subset can mislead a sum of terms that the user has set up, so that start also skips the race.
    if (root_of(plain_.kernel())->terms > 1 && !gp_.kernel().parameters().empty())
      starts.unraced.push_back(given);
    return starts;
  }

  // The parameters of a guess, in the order of the model's blocks.
  Vector plain_values(const GP& gp) const {
    const InputLayout& layout = guesser_.layout();
    MeanModel mean = whole_->model.mean;
    mean.set(gp.mean().value().numbers());
    const auto kernel = std::make_shared<DeviceKernel>(
        cpu_backend(1), Real::f64, LoweredKernel(gp.kernel(), std::vector<double>(layout.columns())));
    return values_of(BoundModel{KernelBlock(kernel), {gp.likelihood(), layout}, mean, 0}.named_parameters());
  }

  std::shared_ptr<Problem> problem_on(const GP& gp, Size rows, Stage stage) {
    Options options = options_;
    const bool needs_all_rows = options.solver != Solver::automatic && traits(Purpose::fit).needs_structure;
    if (stage == Stage::warm_up && (rows <= kDenseWarmUp || needs_all_rows))
      options.solver = Solver::cholesky;
    if (rows == x_.rows()) return problem_of(gp, x_, y_, options);
    if (order_.empty()) order_ = subset_order(guesser_.layout(), guesser_.scales(), x_, options_.seed);
    const auto subset = std::span(order_).first(rows);
    const GP own = MethodChoice(asked_.table(), gp).first().for_subset(gp);
    const Likelihood& likelihood = gp.likelihood();
    return problem_of(likelihood.is_per_row() ? with_row_noise(own, likelihood.row_noise()(subset)) : own,
                      x_(subset, Eigen::all), y_(subset, 0), options);
  }

  // The model must outlive it.
  SearchTask task_for(const GP& gp, const ParameterSpace& space, Size rows, Stage stage) {
    // More rows will move a warm-up's optimum anyway.
    constexpr double kWarmUpLooseness = 10;
    return {MethodChoice(asked_.table(), gp),
            [this, &gp, rows, stage] { return problem_on(gp, rows, stage); },
            space,
            fit_options_,
            {.tolerance = fit_options_.tolerance * (stage == Stage::last ? 1 : kWarmUpLooseness),
             .is_relative = false,
             .max_evaluations = fit_options_.max_evaluations},
            jitter_};
  }

  // One stage. Where the noise cannot rise to make the matrix factorise, jitter does.
  SearchResult search(const GP& gp, const ParameterSpace& space, Size rows, Stage stage, Starts& starts) {
    SearchTask task = task_for(gp, space, rows, stage);
    const Size fewer = std::exchange(previous_rows_, rows);
    if (curvature_pays(space.size(), fewer, rows, traits(Purpose::fit)))
      task.make_smaller_problem = [&, fewer] { return problem_on(gp, fewer, Stage::warm_up); };
    const std::vector<Vector> others =
        starts.are_raced ? std::exchange(starts.unraced, {}) : std::vector<Vector>();

    SearchResult result;
    const auto attempt = [&](double jitter) {
      task.jitter = jitter_ = jitter;
      result = starts.are_raced ? polish(task, starts.rivals, others) : race(task, starts.rivals);
      return std::isfinite(result.outcomes.front().score);
    };
    const bool failed = !attempt(jitter_) || (jitter_ == 0 && result.met_singular_matrix && is_noiseless());
    if (failed && gp.likelihood().is_gaussian())
      with_jitter(whole_->real(), guesser_.scales().typical_signal, jitter_, attempt);
    agree(result);
    return result;
  }

  // Whether the noise is fixed below the least jitter.
  bool is_noiseless() const {
    return plain_.likelihood().noise().is_fixed() &&
           whole_->least_scaled_noise() <
               jitter_ladder(whole_->real()).front() * guesser_.scales().typical_signal;
  }

  // Each process runs a dense stage on its own, and they may round differently. All take the first one's
  // result.
  void agree(SearchResult& result) {
    if (processes_.processes() == 1) return;
    std::array header{jitter_, static_cast<double>(result.outcomes.size()),
                      static_cast<double>(result.evaluations)};
    processes_.agree(header);
    jitter_ = header[0];
    result.outcomes.resize(static_cast<std::size_t>(header[1]), Outcome(result.outcomes.front()));
    result.evaluations = static_cast<int>(header[2]);
    for (Outcome& outcome : result.outcomes) {
      std::array numbers{outcome.score, outcome.converged ? 1.0 : 0.0};
      processes_.agree(numbers);
      processes_.agree(span_of(outcome.values));
      outcome.score = numbers[0];
      outcome.converged = numbers[1] != 0;
    }
  }
  Posterior conclude(const GP& gp, const ParameterSpace& space, Size rows, Starts starts) {
    const SearchResult result = search(gp, space, rows, Stage::last, starts);
    const Outcome& best = result.outcomes.front();
    provenance_ = {
        {}, rows, result.evaluations, best.converged, space.warnings_at(space.point_of(best.values))};
    std::vector<std::string>& warnings = provenance_.fit_warnings;
    if (!std::isfinite(best.score)) {
      warnings.emplace_back(
          "the objective could not be evaluated at any start, so the parameters are first guesses");
    } else if (!best.converged) {
      warnings.push_back(
          fmt::format("the optimiser stopped after {} evaluations without converging; give starting values "
                      "(--kernel, --noise), "
                      "or in code raise max_evaluations",
                      best.evaluations));
    }
    if (rows < x_.rows()) {
      warnings.push_back(
          fmt::format("the parameters were learned on {} of the {} rows; ask for all rows to use the rest "
                      "(all_rows, --all-rows)",
                      rows, x_.rows()));
    }
    const InferenceMethod& method = asked_.choose(*whole_, Purpose::fit);
    const bool is_tuned =
        gp.likelihood().is_multiclass() && !has_own_parameters() && fit_options_.hyperparameter_samples == 0;
    const GP learned = gp_with(
        is_tuned ? tuned_on_held_out(task_for(gp, space, rows, Stage::last), best.values) : best.values);
    if (std::string own = method.fit_warning(*whole_); !own.empty()) warnings.push_back(std::move(own));
    if (gp.likelihood().is_gaussian() && !gp.likelihood().noise().is_fixed() &&
        guesser_.layout().groups() == 1 && whole_->noise.minCoeff() > 0.9 * guesser_.scales().variance(0)) {
      warnings.emplace_back("the fit explains nearly all of the targets' variance as noise");
    }
    if (!std::isfinite(best.score) || space.size() == 0) return finish(learned);
    if (fit_options_.hyperparameter_samples > 0) {
      const HyperparameterDraws draws =
          sample_hyperparameters(task_for(gp, space, rows, Stage::last), best.values, options_, warnings);
      return with_mixture(finish(learned), draws);
    }
    if (gp.inducing_count() == 0 && !gp.likelihood().is_multiclass()) warn_of_few_rows(rows, space.size());
    return finish(learned);
  }

  void warn_of_few_rows(Size rows, Size parameters) {
    // With fewer, 95% intervals cover under about 88%.
    constexpr Size kRowsForParameter = 5;
    // The highest fidelity has only its own rows for its share of the parameters.
    if (const InputLayout& layout = guesser_.layout(); has_fidelities(plain_.kernel())) {
      rows = (x_.col(layout.index_column()).array() == static_cast<double>(layout.groups() - 1)).count();
      parameters /= layout.groups();
    }
    if (rows >= kRowsForParameter * parameters) return;
    provenance_.fit_warnings.push_back(
        fmt::format("{} rows are few for {} hyperparameters, so intervals are likely too narrow; average "
                    "over them with hyperparameter_samples (--hyperparameter-samples 32)",
                    rows, parameters));
  }

  void check_sampling() const {
    if (fit_options_.hyperparameter_samples == 0) return;
    if (gp_.inducing_count() > 0 || traits(Purpose::fit).is_iterative || processes_.processes() > 1 ||
        fit_options_.objective != Objective::marginal_likelihood) {
      throw Unsupported(
          "hyperparameters are sampled from the marginal likelihood itself, so not with inducing points, "
          "conjugate gradients, several processes or the leave-one-out objective");
    }
  }

  Posterior finish_without_signal(const ParameterSpace& space) {
    provenance_.fit_warnings.emplace_back(
        "the targets do not vary about the mean, so no parameter could be learned and the variances mean "
        "little");
    Vector values;
    space.write_values(space.point_of(plain_values(guesser_.completed({.replaces_given = true}))), values);
    return finish(with_own_parameters(gp_with(values)));
  }

  Posterior finish(const GP& learned) {
    whole_ = nullptr;
    Options options = options_;
    options.iterative.estimate_likelihood = true;
    return condition_on(asked_.table(), learned, x_, y_, options, provenance_,
                        {.jitter = jitter_, .jitter_factors = jitter_factors(), .is_announced = true});
  }

  MethodChoice asked_;
  const GP& gp_;
  const MatrixRef& x_;
  const MatrixRef& y_;
  const Options& options_;
  const FitOptions& fit_options_;
  Guesser guesser_;
  GP plain_;  // The given values, with guesses for the rest, and without the method's own parameters
  std::shared_ptr<Problem> whole_;
  RowSplit processes_;
  std::vector<Index> order_;
  Provenance provenance_;
  double jitter_ = 0;
  Size previous_rows_ = 0;
};

}  // namespace

Posterior conditioned(MethodChoice::Table table, const GP& gp, const MatrixRef& x, const MatrixRef& y,
                      const Options& options) {
  const GP given = plain_model(gp, gp.kernel(), Mean::zero());
  const GP plain = is_complete(given) ? given : Guesser(given, x, y, options.seed).completed();
  return condition_on(table, MethodChoice(table, gp).first().with_own_parameters(gp, plain, x, options), x, y,
                      options);
}

Posterior fitted(MethodChoice::Table table, const GP& gp, const MatrixRef& x, const MatrixRef& y,
                 const Options& options, const FitOptions& fit_options) {
  if (!(fit_options.tolerance >= 0) || fit_options.max_evaluations < 1) {
    throw InvalidArgument("a fit needs a tolerance of at least 0 and max_evaluations of at least 1");
  }
  constexpr Index kMostSamples = 4096;
  if (fit_options.hyperparameter_samples < 0 || fit_options.hyperparameter_samples > kMostSamples)
    throw InvalidArgument(fmt::format("hyperparameter_samples must be from 0 to {}", kMostSamples));
  if (fit_options.batch_size < 1) throw InvalidArgument("batch_size must be at least 1");
  return Fitter(table, gp, x, y, options, fit_options).run();
}

}  // namespace krig::detail
