#include "acquisition/requirement.hpp"

#include <fmt/core.h>

#include "acquisition/averaged.hpp"

namespace krig::detail {
namespace {

Size input_count(const BoundModel& model) {
  return model.columns() - (model.layout().index_column() >= 0 ? 1 : 0);
}

std::vector<Index> column_sources(const BoundModel& model, int output, const std::string& name,
                                  const BoundModel& criterion) {
  if (input_count(model) != input_count(criterion)) {
    throw InvalidArgument(fmt::format("{}.posterior has {} inputs, but the objective has {}", name,
                                      input_count(model), input_count(criterion)));
  }
  if (output < 0 || output >= model.layout().groups()) {
    throw InvalidArgument(
        fmt::format("{}.output is {}, but must be from 0 to {}", name, output, model.layout().groups() - 1));
  }
  std::vector<Index> sources;
  for (Index k = 0; k < criterion.columns(); ++k) {
    if (k != criterion.layout().index_column()) sources.push_back(k);
  }
  if (const int index = model.layout().index_column(); index >= 0)
    sources.insert(sources.begin() + index, -1);
  return sources;
}

}  // namespace

Vector log_mean_exp(Matrix& terms) {
  Vector result(terms.rows());
  for (Index i = 0; i < terms.rows(); ++i) {
    const double largest = terms.row(i).maxCoeff();
    for (double& term : terms.row(i)) term = std::exp(term - largest);
    result(i) = largest + std::log(terms.row(i).mean());
    terms.row(i) /= terms.row(i).sum();
  }
  return result;
}

OutputView::OutputView(const Posterior& posterior, int output, const std::string& name,
                       const BoundModel& criterion, const MatrixRef& typical)
    : posterior_(posterior),
      output_(output),
      sources_(column_sources(model_of(posterior), output, name, criterion)),
      view_(posterior, points(typical)) {}

Matrix OutputView::points(const MatrixRef& x) const {
  Matrix own = Matrix::Constant(x.rows(), std::ssize(sources_), output_);
  for (Index k = 0; k < own.cols(); ++k) {
    if (sources_[k] >= 0) own.col(k) = x.col(sources_[k]);
  }
  return own;
}

Matrix OutputView::condition_on(const MatrixRef& x, const Matrix& base_samples) {
  view_.condition_on(points(x), base_samples);
  return view_.draws();
}

void OutputView::pull_back(const MatrixRef& x, const LatentView::Moments& moments, const LogFactors& factors,
                           const Matrix& shares, Matrix& by_x) const {
  const Matrix by_own =
      view_.pull_back(points(x), moments, factors.mean_weights(shares), factors.variance_weights(shares));
  for (Index k = 0; k < by_own.cols(); ++k) {
    if (sources_[k] >= 0) by_x.col(sources_[k]) += by_own.col(k);
  }
}

std::vector<Requirement> requirements_of(const std::vector<Constraint>& constraints,
                                         const BoundModel& criterion, const MatrixRef& typical) {
  std::vector<Requirement> requirements;
  for (const auto& [posterior, bounds, output] : constraints) {
    const std::string name = fmt::format("constraints[{}]", requirements.size());
    requirements.push_back({{posterior, output, name, criterion, typical}, bounds});
    if (!(bounds.lower < bounds.upper)) {
      throw InvalidArgument(fmt::format("{}.bounds are {} and {}, but lower must be below upper", name,
                                        bounds.lower, bounds.upper));
    }
  }
  return requirements;
}

AcquisitionGradient average_where_allowed(const std::vector<Requirement>& requirements, const MatrixRef& x,
                                          Matrix& shares, bool with_gradient) {
  std::vector<LatentView::Moments> moments;
  std::vector<LogFactors> chances;
  for (const Requirement& requirement : requirements) {
    const LatentView::Moments& own = moments.emplace_back(requirement.view.predict(x, with_gradient));
    const auto chance = [&](Index i, Index j) {
      return log_probability_within(requirement.bounds, own.mean(i, j), own.variance(i));
    };
    shares += chances.emplace_back(x.rows(), shares.cols(), chance).value;
  }
  AcquisitionGradient result{log_mean_exp(shares), Matrix::Zero(with_gradient ? x.rows() : 0, x.cols())};
  for (std::size_t c = 0; with_gradient && c < requirements.size(); ++c)
    requirements[c].view.pull_back(x, moments[c], chances[c], shares, result.gradient);
  return result;
}

double in_latent_units(const Posterior& posterior, double limit) {
  return TargetTransform(posterior.model().transform()).forward(limit);
}

std::vector<Constraint> constraints_of_draw(std::vector<Constraint> constraints, std::size_t draw) {
  for (auto& [posterior, bounds, output] : constraints) {
    bounds = {in_latent_units(posterior, bounds.lower), in_latent_units(posterior, bounds.upper)};
    posterior = member_of(posterior, draw);
  }
  return constraints;
}

}  // namespace krig::detail
