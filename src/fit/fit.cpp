#include "fit/fit.hpp"

#include <fmt/core.h>

#include "fit/search.hpp"
#include "posterior/posterior_state.hpp"
#include "solvers/cholesky/cholesky.hpp"
#include "solvers/row_split.hpp"

namespace krig::detail {
namespace {

constexpr Size kRaceRows = 300;
constexpr Size kGrowth = 4;
// A dense step on this many rows takes seconds.
constexpr Size kAffordableOnCpu = 8192;
constexpr Size kAffordableOnGpu = 40000;
// Up to here a warm-up is quickest by Cholesky, whatever the solver, and it is all that a structured solver
// needs.
constexpr Size kDenseWarmUp = 2000;

GP prepared_for_fit(const GP& gp) {
  return GP(with_scaled_terms(gp.kernel()), gp.likelihood(),
            gp.mean().kind() == Mean::Kind::automatic ? Mean::constant() : gp.mean());
}

class Fitter {
 public:
  Fitter(const GP& gp, const MatrixRef& x, const MatrixRef& y, const Options& options,
         const FitOptions& fit_options)
      : gp_(gp),
        x_(x),
        y_(y),
        options_(options),
        fit_options_(fit_options),
        guesser_(prepared_for_fit(gp), x, y, options.seed),
        given_(guesser_.completed()),
        whole_(problem_of(given_, x, y, options)),
        processes_(whole_->backend(), x.rows(), options.iterative.communicator) {}

  Posterior run() {
    check_room_for_posterior();
    const ParameterSpace space(whole_->model, guesser_, fit_options_, !is_sparse());
    if (!guesser_.scales().has_signal) {
      provenance_.fit_warnings.emplace_back(
          "the targets do not vary about the mean, so no parameter could be learned and the variances mean "
          "little");
      Vector values;
      space.write_values(space.point_of(values_of(guesser_.completed({.replaces_given = true}), layout())),
                         values);
      return finish(with_inducing_points_of(gp_, gp_with(values), x_, options_));
    }
    const Size last = final_rows();
    std::vector<Vector> starts =
        fit_options_.restarts ? all_starts() : std::vector{values_of(given_, layout())};
    // A subset can mislead a sum of terms that the user has set up, so that start also skips the race.
    std::vector<Vector> unraced;
    if (fit_options_.restarts && root_of(given_.kernel())->terms > 1 && !gp_.kernel().parameters().empty()) {
      unraced.push_back(values_of(given_, layout()));
    }
    bool is_raced = !fit_options_.restarts;
    for (const Size rows : warm_up_rows(last)) {
      starts = finalists(search(given_, space, rows, false, is_raced, starts, unraced), rows);
      is_raced = true;
    }
    if (!is_sparse()) return conclude(given_, space, last, is_raced, starts, unraced);
    const GP sparse = with_inducing_points_of(gp_, gp_with(starts.front()), x_, options_);
    whole_ = problem_of(sparse, x_, y_, options_);
    return conclude(sparse, ParameterSpace(whole_->model, guesser_, fit_options_, true), last, true,
                    {starts.front()}, unraced);
  }

 private:
  static std::shared_ptr<Problem> problem_of(const GP& gp, Matrix x, Vector y, const Options& options) {
    Summary unused;
    return make_problem(gp, std::move(x), std::move(y), options, unused);
  }
  const InputLayout& layout() const { return guesser_.layout(); }
  bool is_sparse() const { return gp_.inducing_count() > 0; }
  bool is_structured() const { return is_sparse() || choose_solver(*whole_, true) == Solver::kronecker; }
  GP gp_with(const Vector& values) {
    whole_->set_parameters(span_of(values));
    return whole_->model.gp();
  }

  // A fit on subsets could take minutes before it found that the factor of all rows has no room.
  void check_room_for_posterior() const {
    if (x_.rows() <= kDenseWarmUp || is_sparse() || choose_solver(*whole_, false) != Solver::cholesky) return;
    const DeviceMatrix factor(whole_->backend(), whole_->real(), x_.rows(), x_.rows());
  }

  Size final_rows() const {
    if (is_structured() || fit_options_.all_rows) return x_.rows();
    const bool on_gpu = whole_->backend().device().kind() == Device::Kind::cuda;
    // A step by conjugate gradients costs n², shared among the processes.
    const int sharers = choose_solver(*whole_, true) == Solver::cg ? processes_.processes() : 1;
    const double affordable =
        processes_.least(on_gpu ? kAffordableOnGpu : kAffordableOnCpu) * std::sqrt(sharers);
    return std::min(x_.rows(), static_cast<Size>(affordable));
  }

  std::vector<Size> warm_up_rows(Size last) const {
    if (!fit_options_.restarts) return {};
    const Size first = kRaceRows + 4 * std::min<Size>(x_.cols(), 200);
    const bool ends_densely = !is_sparse() && choose_solver(*whole_, true) == Solver::cholesky;
    if (2 * last <= 3 * first) return ends_densely ? std::vector<Size>() : std::vector{last};
    std::vector rows{first};
    const Size most = is_structured() ? std::min(last, kDenseWarmUp) : last;
    while (5 * kGrowth * rows.back() <= 3 * most) rows.push_back(kGrowth * rows.back());
    return rows;
  }

  std::vector<Vector> all_starts() const {
    std::vector<GuessStyle> styles;
    std::vector factors{1.0, 0.2, 0.04};
    // Many rows in few columns can show finer detail: down to a few times their spacing.
    if (const Size columns = continuous_columns(layout()); columns > 0 && columns <= kFewColumns) {
      const double finest = 10 * std::pow(static_cast<double>(x_.rows()), -1 / static_cast<double>(columns));
      if (finest < factors.back() / 2) factors.push_back(finest);
    }
    const bool has_far_gaps = guesser_.scales().close_spread != guesser_.scales().spread;
    for (const double factor : factors) {
      styles.push_back({.replaces_given = true, .lengthscale_factor = factor});
      if (has_far_gaps)
        styles.push_back({.replaces_given = true, .lengthscale_factor = factor, .takes_close_spreads = true});
    }
    styles.insert(styles.end(), {{.replaces_given = true, .takes_fundamentals = true},
                                 {.replaces_given = true, .keeps_given_periods = true},
                                 {}});
    std::vector<Vector> starts;
    for (const GuessStyle& style : styles) {
      const Vector values = values_of(guesser_.completed(style), layout());
      if (std::ranges::find(starts, values) == starts.end()) starts.push_back(values);
    }
    return starts;
  }

  // The distinct optima that more rows could still put first.
  static std::vector<Vector> finalists(const SearchResult& result, Size rows) {
    std::vector<Vector> kept;
    double previous = std::numeric_limits<double>::infinity();
    for (const Outcome& outcome : result.outcomes) {
      const bool is_close = outcome.score > result.outcomes.front().score - 0.1 * static_cast<double>(rows);
      if (kept.empty() || (is_close && outcome.score < previous - 0.25)) kept.push_back(outcome.values);
      previous = outcome.score;
    }
    return kept;
  }

  std::shared_ptr<Problem> problem_on(const GP& gp, Size rows, bool is_last) {
    Options options = options_;
    if (!is_last && (rows <= kDenseWarmUp || options.solver == Solver::kronecker))
      options.solver = Solver::cholesky;
    if (rows == x_.rows()) return problem_of(gp, x_, y_, options);
    if (order_.empty()) order_ = subset_order(layout(), guesser_.scales(), x_, options_.seed);
    const auto subset = std::span(order_).first(rows);
    const Likelihood& likelihood = gp.likelihood();
    return problem_of(likelihood.is_per_row() ? with_row_noise(gp, likelihood.row_noise()(subset)) : gp,
                      x_(subset, Eigen::all), y_(subset, 0), options);
  }

  // One stage. Where the noise cannot rise to make the matrix factorise, jitter does.
  SearchResult search(const GP& gp, const ParameterSpace& space, Size rows, bool is_last, bool is_raced,
                      const std::vector<Vector>& starts, std::vector<Vector>& unraced) {
    SearchTask task{[&] { return problem_on(gp, rows, is_last); },
                    space,
                    fit_options_.objective,
                    {.tolerance = fit_options_.tolerance * (is_last ? 1 : 10),
                     .is_relative = false,
                     .max_evaluations = fit_options_.max_evaluations},
                    jitter_};
    if (const Size fewer = std::exchange(last_rows_, rows); curvature_pays(space, fewer, rows)) {
      task.make_smaller_problem = [&, fewer] { return problem_on(gp, fewer, false); };
    }
    const std::vector<Vector> others = is_raced ? std::exchange(unraced, {}) : std::vector<Vector>();
    const auto attempt = [&] { return is_raced ? polish(task, starts, others) : race(task, starts); };
    SearchResult result = attempt();
    for (const double share : jitter_ladder(whole_->real())) {
      const bool is_blocked = task.jitter == 0 && result.met_singular_matrix && has_no_noise(share);
      if (std::isfinite(result.outcomes.front().score) && !is_blocked) break;
      if (!gp.likelihood().is_gaussian() || share * guesser_.scales().typical_signal <= task.jitter) continue;
      task.jitter = jitter_ = share * guesser_.scales().typical_signal;
      result = attempt();
    }
    agree(result);
    return result;
  }
  // It takes an evaluation on the fewer rows for each parameter, and saves about ten on all of them.
  bool curvature_pays(const ParameterSpace& space, Size fewer, Size rows) const {
    const double share = std::pow(static_cast<double>(fewer) / static_cast<double>(rows), 2.5);
    return fewer > 0 && static_cast<double>(space.size()) * share < 5 && !is_sparse() &&
           choose_solver(*whole_, true) == Solver::cholesky;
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
  bool has_no_noise(double share) const {
    return given_.likelihood().noise().is_fixed() &&
           whole_->noise.minCoeff() < share * guesser_.scales().typical_signal;
  }

  Posterior conclude(const GP& gp, const ParameterSpace& space, Size rows, bool is_raced,
                     const std::vector<Vector>& starts, std::vector<Vector>& unraced) {
    const SearchResult result = search(gp, space, rows, true, is_raced, starts, unraced);
    const Outcome& best = result.outcomes.front();
    provenance_ = {
        {}, rows, result.evaluations, best.converged, space.warnings_at(space.point_of(best.values))};
    std::vector<std::string>& warnings = provenance_.fit_warnings;
    if (!std::isfinite(best.score)) {
      warnings.emplace_back(
          "the objective could not be evaluated at any start, so the parameters are first guesses");
    } else if (!best.converged) {
      warnings.push_back(
          fmt::format("the optimiser stopped after {} evaluations without converging", best.evaluations));
    }
    if (rows < x_.rows()) {
      warnings.push_back(
          fmt::format("the parameters were learned on {} of the {} rows; ask for all rows to use the rest",
                      rows, x_.rows()));
    }
    const GP learned = gp_with(best.values);
    if (gp.likelihood().is_gaussian() && !gp.likelihood().noise().is_fixed() && layout().groups() == 1 &&
        whole_->noise.minCoeff() > 0.9 * guesser_.scales().variance(0)) {
      warnings.emplace_back("the fit explains nearly all of the targets' variance as noise");
    }
    return finish(learned);
  }

  Posterior finish(const GP& learned) {
    whole_ = nullptr;
    Options options = options_;
    options.iterative.estimate_likelihood = true;
    return condition_on(learned, x_, y_, options, provenance_, jitter_);
  }

  const GP& gp_;
  const MatrixRef& x_;
  const MatrixRef& y_;
  const Options& options_;
  const FitOptions& fit_options_;
  Guesser guesser_;
  GP given_;
  std::shared_ptr<Problem> whole_;
  RowSplit processes_;
  std::vector<Index> order_;
  Provenance provenance_;
  double jitter_ = 0;
  Size last_rows_ = 0;  // Of the stage before
};

}  // namespace

Posterior fitted(const GP& gp, const MatrixRef& x, const MatrixRef& y, const Options& options,
                 const FitOptions& fit_options) {
  if (!(fit_options.tolerance >= 0) || fit_options.max_evaluations < 1) {
    throw InvalidArgument("a fit needs a tolerance of at least 0 and max_evaluations of at least 1");
  }
  return Fitter(gp, x, y, options, fit_options).run();
}

}  // namespace krig::detail
