#pragma once

#include <fmt/core.h>

#include "fit/search.hpp"

namespace krig::detail {

inline constexpr double kNoScore = -std::numeric_limits<double>::infinity();

// The objective plus the log priors, on a problem of its own.
class Scorer {
 public:
  explicit Scorer(const SearchTask& task) : Scorer(task, task.make_problem()) {}
  Scorer(const SearchTask& task, std::shared_ptr<Problem> problem)
      : task_(task),
        problem_(std::move(problem)),
        evidence_(task.methods.objective(*problem_, task.fit_options)),
        by_values_(problem_->model.parameter_count()) {}

  double score(const Vector& point, Vector& gradient) {
    ++evaluations;
    move_to(point);
    if (!evidence_->evaluate(task_.jitter, result_)) {
      met_singular_matrix = true;
      return kNoScore;
    }
    gather_gradient(*problem_, result_, span_of(by_values_));
    const double total = result_.value + task_.space.chain(point, by_values_, gradient);
    return std::isfinite(total) && gradient.allFinite() ? total : kNoScore;
  }

  void move_to(const Vector& point) {
    task_.space.write_values(point, values_);
    problem_->set_parameters(span_of(values_), evidence_->rows_read());
  }
  // The present values with the mean's best constants; empty if the objective cannot tell them.
  Vector with_best_constants() {
    const Vector shift = evidence_->shift_of_constants(task_.jitter);
    if (shift.size() == 0) return {};
    Vector values = values_;
    values.segment(problem_->model.kernel.size() + problem_->model.observations.size(), shift.size()) +=
        shift;
    return values;
  }

  // What the optimiser minimises: the loss for each row since the start, which no change of units moves.
  double loss(double score, double first_score, Vector& gradient) const {
    gradient /= -rows();
    return (first_score - score) / rows();
  }
  Outcome outcome(const Minimum& minimum, double first_score) const {
    Outcome result{{}, first_score - rows() * minimum.value, minimum.evaluations, minimum.converged};
    if (!std::isfinite(result.score)) result.score = kNoScore;
    task_.space.write_values(minimum.point, result.values);
    return result;
  }
  // Fits take some tens of evaluations, and how many is not known until the end.
  void report_progress(std::string_view what, int step, double score) const {
    if (!is_watched(problem_->options.progress)) return;
    report(problem_->options.progress,
           {fmt::format("{} on {} rows", what, problem_->rows()), step, 1 - std::exp(-step / 15.0), score});
  }

  double rows() const { return static_cast<double>(problem_->rows()); }
  Backend& backend() const { return problem_->backend(); }
  EvidenceFunction& evidence() { return *evidence_; }

  int evaluations = 0;
  bool met_singular_matrix = false;

 private:
  const SearchTask& task_;
  std::shared_ptr<Problem> problem_;
  EvidencePtr evidence_;
  Evidence result_;
  Vector values_;
  Vector by_values_;
};

}  // namespace krig::detail
