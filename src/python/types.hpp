#pragma once

// How each public type appears in Python.

#include "convert.hpp"

namespace krig::python {

KRIG_HELD(Kernel);
KRIG_HELD(Likelihood);
KRIG_HELD(Mean);
KRIG_HELD(Prior);
KRIG_HELD(Transform);
KRIG_HELD(GP);
KRIG_HELD(Posterior);
KRIG_HELD(OnlinePosterior);
KRIG_HELD(Fantasy);
KRIG_HELD(Gaussian);
KRIG_HELD(Acquisition);
KRIG_HELD(SamplePaths);
KRIG_HELD(Study);
KRIG_HELD(CovarianceOperator);

KRIG_NAMED(Likelihood::Kind, gaussian, heteroskedastic, student_t, bernoulli, poisson, negative_binomial,
           softmax, robust_max);
KRIG_NAMED(Transform::Kind, none, log, box_cox, automatic);
KRIG_NAMED(Mean::Kind, automatic, zero, constant, linear, quadratic, function);
KRIG_NAMED(Method, exact, laplace, sgpr, vecchia, variational);
KRIG_NAMED(Objective, marginal_likelihood, leave_one_out);
KRIG_NAMED(TestPoints, shared, per_set, per_sample);
KRIG_NAMED(Goal, maximize, minimize);

KRIG_RECORD(Progress, stage, step, fraction, value, seconds, advice);
KRIG_RECORD(IterativeOptions, tolerance, variance_tolerance, residual_tolerance, max_iterations,
            preconditioner_rank, probes, estimate_likelihood, allow_unconverged);
KRIG_RECORD(Options, device, precision, solver, threads, seed, progress, iterative);
template <>
struct Convert<Bounds> {
  static Bounds read(nb::handle object, const char* name) {
    const auto ends = python::read<std::vector<double>>(object, name);
    if (ends.size() != 2) throw_wrong_type(object, name, "a krig.Bounds or a pair");
    return {ends[0], ends[1]};
  }
};
KRIG_RECORD(FitOptions, objective, default_priors, priors, bounds, restarts, all_rows, tolerance,
            max_evaluations, hyperparameter_samples, batch_size, try_independent_outputs);
KRIG_RECORD(IterativeSummary, iterations, preconditioner_rank, residual, mean_error, log_likelihood_error,
            variance_cache_rank, variance_cache_error, processes, float32_products);
KRIG_RECORD(TrendCoefficient, name, value, standard_error);
KRIG_RECORD(Summary, method, device, device_reason, precision, requested_precision, solver, requested_solver,
            rows, jitter, fit_rows, evaluations, converged, warnings, iterative, solver_reason, neighbours,
            prediction_neighbours, hyperparameter_samples, r_hat, effective_samples, trend);
KRIG_RECORD(VecchiaOptions, neighbours, prediction_neighbours, order);
KRIG_RECORD(Fit, posterior, summary);
KRIG_RECORD(Parameter, name, value, fixed);
KRIG_RECORD(Column, name, encoding, levels, time_zone);
KRIG_RECORD(Columns, inputs, targets, noise, header, decimal_mark, missing, noise_is_deviation, classes);
KRIG_RECORD(GpuInfo, index, name, architecture, memory, problem);
KRIG_RECORD(SystemInfo, version, simd, blas, threads, cuda_architectures, cuda_problem, gpus, warnings);

template <>
struct Convert<Parameters> {
  // Every gradient comes this way, so the fields go by position.
  static nb::object write(const Parameters& values) {
    const nb::object parameter = python_class("Parameter");
    nb::list all;
    for (const Parameter& each : values)
      all.append(parameter(python::write(each.name), each.value, each.fixed));
    return python_class("Parameters")(all);
  }
};

KRIG_RECORD(RbfArguments, lengthscale, dims, derivative, angle, radius);
KRIG_RECORD(MaternArguments, nu, lengthscale, dims, derivative, angle, radius);
KRIG_RECORD(RqArguments, lengthscale, alpha, dims, angle, radius);
KRIG_RECORD(PeriodicArguments, lengthscale, period, dims);
KRIG_RECORD(LinearArguments, dims);
KRIG_RECORD(PolynomialArguments, degree, offset, dims);
KRIG_RECORD(ConstantArguments, value);
KRIG_RECORD(CosineArguments, period, dims);
KRIG_RECORD(SpectralMixtureArguments, components, weight, frequency, bandwidth, dims);
KRIG_RECORD(WendlandArguments, smoothness, lengthscale, dims);
KRIG_RECORD(WhiteArguments, dims);
KRIG_RECORD(CategoricalArguments, lengthscale, dims);
KRIG_RECORD(CoregionalArguments, outputs, rank, w, kappa, dims);
KRIG_RECORD(NoiseShape, lower, upper, weights);

KRIG_RECORD(Prediction, mean, variance);
KRIG_RECORD(Interval, lower, upper);
KRIG_RECORD(PredictionWithGradient, mean, variance, mean_gradient, variance_gradient);
KRIG_RECORD(SetPrediction, mean, covariance);
KRIG_RECORD(DataGradient, x, y, noise);
KRIG_RECORD(Coverage, level, observed);
KRIG_RECORD(Score, rmse, nlpd, coverage95, calibration, accuracy, calibration_error);
KRIG_RECORD(CrossValidationOptions, folds, blocks, seed, groups);
KRIG_RECORD(CrossValidation, score, fold, mean, variance, residual);
KRIG_RECORD(ModelCandidate, name, kernel, log_marginal_likelihood, parameters, score);
KRIG_RECORD(ModelSelection, posterior, summary, candidates, compared_rows);
KRIG_RECORD(StackedOutputs, x, y);
KRIG_RECORD(OperatorGradient, value, parameters, u, v);
KRIG_RECORD(LogDeterminant, value, standard_error);
KRIG_RECORD(GaussianLoss, value, mean_gradient, covariance_gradient);

KRIG_RECORD(Candidates, x_new, sets, y_samples, base_samples, noise_new);
KRIG_RECORD(FantasyPrediction, mean, variance);
KRIG_RECORD(FantasyJointPrediction, mean, covariance);
KRIG_RECORD(FantasyWeights, mean, variance, covariance, y_samples, by_x_test);
KRIG_RECORD(CandidatesGradient, x_new, y_new);
KRIG_RECORD(FantasyGradient, x_new, y_new, x_test, prediction, earlier);

KRIG_RECORD(Box, lower, upper, integers);
template <>
struct Convert<Constraint> {
  static Constraint read(nb::handle object, const char* name) {
    if (!nb::isinstance(object, python_class("Constraint")))
      throw_wrong_type(object, name, "krig.Constraint");
    return {python::read<Posterior>(nb::getattr(object, "posterior"), "posterior"),
            python::read<Bounds>(nb::getattr(object, "bounds"), "bounds"),
            python::read<int>(nb::getattr(object, "output"), "output")};
  }
};
KRIG_RECORD(ExpectedImprovementArguments, goal, best, constraints, pending, samples, seed);
KRIG_RECORD(ConfidenceBoundArguments, goal, deviations, pending, seed);
KRIG_RECORD(KnowledgeGradientArguments, goal, pending, samples, seed, costs);
template <>
struct Convert<ObjectiveModel> {
  static ObjectiveModel read(nb::handle object, const char* /*name*/) {
    return {python::read<Posterior>(nb::getattr(object, "posterior"), "posterior"),
            python::read<Goal>(nb::getattr(object, "goal"), "goal"),
            python::read<std::optional<double>>(nb::getattr(object, "reference"), "reference"),
            python::read<int>(nb::getattr(object, "output"), "output")};
  }
};
KRIG_RECORD(HypervolumeArguments, constraints, pending, samples, seed);
KRIG_RECORD(SobolIndices, first_order, total);
KRIG_RECORD(VarianceReductionArguments, points, weights, pending, seed);
KRIG_RECORD(ThompsonArguments, goal, pending, features, seed);
KRIG_RECORD(AcquisitionGradient, value, gradient);
KRIG_RECORD(SearchOptions, raw_samples, starts, max_evaluations, progress);
template <>
struct Convert<Suggestion> {
  static nb::object write(Suggestion next) {
    return nb::make_tuple(python::write(std::move(next.x)), python::write(std::move(next.value)),
                          python::write(std::move(next.warnings)));
  }
};

}  // namespace krig::python
