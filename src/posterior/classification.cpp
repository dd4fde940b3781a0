#include "posterior/classification.hpp"

#include "backend/select.hpp"
#include "core/progress.hpp"
#include "posterior/observed.hpp"

namespace krig::detail {

Matrix class_probabilities(const Posterior& posterior, const MatrixRef& x_test) {
  const PosteriorState& state = state_of(posterior);
  const Index classes = class_count(posterior.likelihood());
  if (classes == 0) throw Unsupported("only a model of labels has probabilities");
  state.problem->model.check_points("x_test", x_test);
  Matrix result = Matrix::Zero(x_test.rows(), classes);
  for (const Component& component : components_of(state)) {
    const ObservationModel& observations = component.state.problem->model.observations;
    const RowParameters row = observations.row_parameters();
    const Prediction latent = predict_marginals(*component.state.latent, x_test);
    const Matrix means =
        (observations.latents() > 1 ? component.state.latent->class_means(x_test) : Matrix(latent.mean))
            .transpose();
    check_result(means);
    constexpr Index kRowsInJob = 256;
    cpu_backend(state.problem->options.threads).for_each(ceil_div(x_test.rows(), kRowsInJob), [&](Size job) {
      note_progress("predicting probabilities", job * kRowsInJob, x_test.rows());
      Vector own(classes);
      for (Index i = job * kRowsInJob; i < std::min(x_test.rows(), (job + 1) * kRowsInJob); ++i) {
        const std::vector variances(means.rows(), latent.variance(i));
        observations.family().class_probabilities(std::span(&means(0, i), means.rows()), variances, row,
                                                  span_of(own));
        result.row(i) += component.weight * own.transpose();
      }
    });
  }
  check_result(result);
  return result;
}

Vector class_log_densities(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef& y_test) {
  check_targets(posterior.likelihood(), "y_test", y_test, x_test.rows());
  const Matrix probabilities = class_probabilities(posterior, x_test);
  return Vector::NullaryExpr(x_test.rows(),
                             [&](Index i) { return std::log(probabilities(i, std::lround(y_test(i, 0)))); });
}

Score class_score(const Posterior& posterior, const MatrixRef& x_test, const MatrixRef& y_test) {
  if (x_test.rows() == 0) throw InvalidArgument("x_test has no rows to score");
  check_targets(posterior.likelihood(), "y_test", y_test, x_test.rows());
  Score of_classes = score_probabilities(class_probabilities(posterior, x_test), y_test);
  if (posterior.likelihood().is_multiclass()) return of_classes;
  // Two labels are also numbers, and are scored as those.
  Score result = Observed(posterior, x_test, nullptr).score(y_test);
  result.accuracy = of_classes.accuracy;
  result.calibration_error = of_classes.calibration_error;
  return result;
}

Score score_probabilities(const Matrix& probabilities, const MatrixRef& y_test) {
  const auto count = static_cast<double>(y_test.rows());
  constexpr int kBins = 10;
  std::array<double, kBins> excess{};
  Score result{.calibration = calibration_levels()};
  double right = 0;
  for (Index i = 0; i < y_test.rows(); ++i) {
    const Index label = std::lround(y_test(i, 0));
    const double own = probabilities(i, label);
    Index likeliest = 0;
    const double confidence = probabilities.row(i).maxCoeff(&likeliest);
    const double hit = likeliest == label ? 1 : 0;
    right += hit;
    excess[std::min(static_cast<int>(kBins * confidence), kBins - 1)] += hit - confidence;
    result.nlpd -= std::log(own) / count;
    result.rmse += probabilities.row(i).squaredNorm() + 1 - 2 * own;
    const double likelier = (probabilities.row(i).array() > own).select(probabilities.row(i), 0).sum();
    for (Coverage& coverage : result.calibration) coverage.observed += likelier < coverage.level ? 1 : 0;
  }
  for (Coverage& coverage : result.calibration) coverage.observed /= count;
  result.coverage95 = std::ranges::find(result.calibration, 0.95, &Coverage::level)->observed;
  result.rmse = std::sqrt(std::max(result.rmse, 0.0) / count);
  result.accuracy = right / count;
  double error = 0;
  for (const double bin : excess) error += std::abs(bin) / count;
  result.calibration_error = error;
  return result;
}

}  // namespace krig::detail
