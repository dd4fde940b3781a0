#include "fit/independent_outputs.hpp"

#include <fmt/core.h>

#include "fit/fit.hpp"
#include "posterior/observed.hpp"

namespace krig::detail {
namespace {

// The kernel without its factor coregional(), if it has that form and the index is the last column.
std::optional<Kernel> shared_factors(const GP& gp, Index columns) {
  const NodePtr& root = root_of(gp.kernel());
  const Likelihood& likelihood = gp.likelihood();
  if (root->family != Family::product || likelihood.kind() != Likelihood::Kind::gaussian ||
      likelihood.is_per_row() || gp.inducing_count() > 0 || gp.vecchia() ||
      gp.mean().kind() == Mean::Kind::function ||
      InputLayout(gp.kernel(), columns).index_column() != columns - 1) {
    return std::nullopt;
  }
  std::vector<NodePtr> rest = root->children;
  std::erase_if(rest, [](const NodePtr& node) { return node->family == Family::coregional; });
  if (rest.empty() ||
      std::ranges::count(leaves_of(gp.kernel()), Family::coregional, &KernelNode::family) != 1 ||
      rest.size() == root->children.size()) {
    return std::nullopt;
  }
  return kernel_of(rest.size() == 1 ? rest.front() : make_branch(Family::product, rest));
}

Value value_of_output(const Value& value, int output) {
  if (!value.is_list()) return value;
  const Value own = value.numbers().at(output);
  return value.is_fixed() ? fixed(own) : own;
}

// The sum of each output's kernel times a fixed indicator of that output, with each one's noise and mean.
GP side_by_side(const GP& asked, const std::vector<Posterior>& alone) {
  std::optional<Kernel> kernel;
  std::vector<double> noises;
  std::vector<double> constants;
  for (const Posterior& own : alone) {
    std::vector<double> indicator(alone.size());
    indicator[noises.size()] = 1;
    const Kernel term =
        own.kernel() *
        coregional({.outputs = static_cast<int>(alone.size()), .rank = 0, .kappa = fixed(indicator)});
    kernel = kernel ? *kernel + term : term;
    noises.push_back(own.likelihood().noise().numbers().front() + own.summary().jitter);
    std::ranges::copy(own.mean().value().numbers(), std::back_inserter(constants));
  }
  const auto like = [](const Value& given, const std::vector<double>& numbers) {
    return given.is_fixed() ? fixed(numbers) : Value(numbers);
  };
  return GP(kernel.value_or(asked.kernel()), GaussianLikelihood(like(asked.likelihood().noise(), noises)),
            constants.empty() ? asked.mean() : Mean::constant(like(asked.mean().value(), constants)));
}

Vector left_out_densities(const Posterior& posterior) {
  return Observed::left_out(posterior).log_densities(posterior.y());
}

// Sharing must explain the data better, by more than its further parameters account for, and leave no output
// worse predicted. Past some thousands of rows the first test is decisive by itself.
bool sharing_serves_all(const Posterior& shared, const std::vector<Posterior>& alone,
                        const std::vector<std::vector<Index>>& rows) {
  constexpr Index kMostLeftOut = 4000;
  constexpr double kLargestLoss = 1;
  double lead = shared.log_marginal_likelihood() - static_cast<double>(shared.parameters().size());
  for (const Posterior& own : alone)
    lead -= own.log_marginal_likelihood() - static_cast<double>(own.parameters().size());
  if (lead <= 0 || shared.y().size() > kMostLeftOut || state_of(shared).problem->model.mean.basis_size() > 0)
    return lead > 0;
  const Vector densities = left_out_densities(shared);
  for (std::size_t k = 0; k < alone.size(); ++k) {
    if (densities(rows[k]).sum() < left_out_densities(alone[k]).sum() - kLargestLoss) return false;
  }
  return true;
}

}  // namespace

Posterior fitted_or_independent(MethodChoice::Table table, const GP& gp, const MatrixRef& x,
                                const MatrixRef& y, const Options& options, const FitOptions& fit_options) {
  // An output with fewer rows than this can only be learned from the others.
  constexpr std::size_t kLeastRows = 3;
  const Index inputs = x.cols() - 1;
  const std::optional<Kernel> base = shared_factors(gp, x.cols());
  std::vector<std::vector<Index>> rows(InputLayout(gp.kernel(), x.cols()).groups());
  for (Index i = 0; base && i < x.rows(); ++i) rows[std::lround(x(i, inputs))].push_back(i);
  const bool names_parameters = !fit_options.priors.empty() || !fit_options.bounds.empty();
  if (!base || rows.size() < 2 || names_parameters || options.solver == Solver::kronecker ||
      options.solver == Solver::state_space ||
      std::ranges::any_of(rows, [](const auto& own) { return own.size() < kLeastRows; })) {
    return fitted(table, gp, x, y, options, fit_options);
  }
  FitOptions estimate = fit_options;
  estimate.hyperparameter_samples = 0;
  Posterior chosen = fitted(table, gp, x, y, options, estimate);
  std::vector<Posterior> alone;
  Provenance provenance;
  for (const std::vector<Index>& own : rows) {
    const auto output = static_cast<int>(alone.size());
    const Mean mean = gp.mean().kind() == Mean::Kind::constant
                          ? Mean::constant(value_of_output(gp.mean().value(), output))
                          : gp.mean();
    const GP model(*base, GaussianLikelihood(value_of_output(gp.likelihood().noise(), output)), mean);
    const Provenance& found = state_of(alone.emplace_back(fitted(table, model, x(own, Eigen::seqN(0, inputs)),
                                                                 y(own, 0), options, estimate)))
                                  .provenance;
    provenance.fit_rows += found.fit_rows;
    provenance.evaluations += found.evaluations;
    provenance.fit_converged = provenance.fit_converged && found.fit_converged;
    for (const std::string& warning : found.fit_warnings)
      provenance.fit_warnings.push_back(fmt::format("output {}: {}", output, warning));
  }
  if (!sharing_serves_all(chosen, alone, rows))
    chosen = condition_on(table, side_by_side(gp, alone), x, y, options, provenance);
  if (fit_options.hyperparameter_samples == 0) return chosen;
  FitOptions sampling = fit_options;
  sampling.restarts = false;
  return fitted(table, chosen.model(), x, y, options, sampling);
}

}  // namespace krig::detail
