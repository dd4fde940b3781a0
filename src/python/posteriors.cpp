#include "functions.hpp"

namespace krig::python {
namespace {

using Noise = std::optional<Matrix>;

void add_predictions(Functions& f) {
  f.add("predict_mean", &Posterior::predict_mean, {"x_test"});
  f.add("predict", &Posterior::predict, {"x_test"});
  f.add("predict_noisy",
        +[](const Posterior& p, const MatrixRef& x, const Noise& noise) {
          return noise ? p.predict_noisy(x, *noise) : p.predict_noisy(x);
        },
        {"self", "x_test", "noise"});
  f.add("predict_interval",
        +[](const Posterior& p, const MatrixRef& x, const Noise& noise, double level) {
          return noise ? p.predict_interval(x, *noise, level) : p.predict_interval(x, level);
        },
        {"self", "x_test", "noise", "level"});
  f.add("predict_term", &Posterior::predict_term, {"x_test", "term"});
  f.add("predict_median", &Posterior::predict_median, {"x_test"});
  f.add("predict_probabilities", &Posterior::predict_probabilities, {"x_test"});
  f.add("log_predictive_density", &Posterior::log_predictive_density, {"x_test", "y_test"});
  f.add("predict_sets", &Posterior::predict_sets, {"x_test", "q"});
  f.add("sets_gradient", &Posterior::sets_gradient, {"x_test", "mean_weights", "covariance_weights"});
  f.add("predict_joint", &Posterior::predict_joint, {"x_test"});
  f.add("predict_joint_noisy",
        +[](const Posterior& p, const MatrixRef& x, const Noise& noise) {
          return noise ? p.predict_joint_noisy(x, *noise) : p.predict_joint_noisy(x);
        },
        {"self", "x_test", "noise"});
  f.add("posterior_sample", &Posterior::sample, {"x_test", "count", "seed"});
  f.add("predict_with_gradient", &Posterior::predict_with_gradient, {"x_test"});
  f.add("leave_one_out", &Posterior::leave_one_out);
  f.add("score",
        +[](const Posterior& p, const MatrixRef& x, const MatrixRef& y, const Noise& noise) {
          return noise ? score(p, x, y, *noise) : score(p, x, y);
        },
        {"posterior", "x_test", "y_test", "noise"});
  f.add("score_leave_one_out", score_leave_one_out, {"posterior"});
  f.add("cross_validate", cross_validate, {"posterior", "options"});
  f.add("select_model",
        +[](const GP& base, const MatrixRef& x, const MatrixRef& y, const Options& options,
            const FitOptions& fit_options) { return select_model(base, x, y, options, fit_options); },
        {"base", "x", "y", "options", "fit_options"});
  f.add("input_relevance", input_relevance, {"posterior"});
}

void add_fantasies(Functions& f) {
  f.add("sobol_normal", sobol_normal, {"rows", "samples", "seed"});
  f.add("fantasize", +[](const Posterior& p, const Candidates& c) { return p.fantasize(c); },
        {"self", "candidates"});
  f.add("fantasy_fantasize", +[](const Fantasy& parent, const Candidates& c) { return parent.fantasize(c); },
        {"self", "candidates"});
  f.add("fantasy_predict", &Fantasy::predict, {"x_test", "layout"});
  f.add("fantasy_predict_joint", &Fantasy::predict_joint, {"x_test", "layout"});
  f.add("fantasy_gradient",
        +[](const Fantasy& fantasy, const MatrixRef& x, const FantasyWeights& weights, TestPoints layout) {
          return fantasy.gradient(x, weights, layout);
        },
        {"self", "x_test", "weights", "layout"});
  f.add("fantasy_to_posterior", &Fantasy::to_posterior, {"sample", "set"});
  f.add("fantasy_sets", &Fantasy::sets);
  f.add("fantasy_samples", &Fantasy::samples);
  f.add("fantasy_y_samples", &Fantasy::y_samples);
  f.add("fantasy_jitter", &Fantasy::jitter);
}

void add_streams(Functions& f) {
  f.add("online", +[](const Posterior& start, Index window) { return OnlinePosterior(start, window); },
        {"start", "window"});
  f.add("online_add",
        +[](OnlinePosterior& online, const MatrixRef& x, const MatrixRef& y, const Noise& noise) {
          return noise ? online.add(x, y, *noise) : online.add(x, y);
        },
        {"self", "x_new", "y_new", "noise_new"});
  f.add("online_remove", +[](OnlinePosterior& online, Index row) { online.remove(row); }, {"self", "row"});
  f.add("online_refit",
        +[](OnlinePosterior& online, const FitOptions& options, const ProgressCallback& progress) {
          return online.refit(options, progress);
        },
        {"self", "fit_options", "progress"});
  f.add("online_predict", &OnlinePosterior::predict, {"x_test"});
  f.add("online_predict_noisy", &OnlinePosterior::predict_noisy, {"x_test"});
  f.add("online_log_marginal_likelihood", &OnlinePosterior::log_marginal_likelihood);
  f.add("online_rows", &OnlinePosterior::rows);
  f.add("online_summary", &OnlinePosterior::summary);
  f.add("online_snapshot", &OnlinePosterior::snapshot);
}

void add_files(Functions& f) {
  f.add("save", +[](const Posterior& p, const Bytes& path) { save(p, path.content); }, {"posterior", "path"});
  f.add("load", +[](const Bytes& path, const Options& options) { return load(path.content, options); },
        {"path", "options"});
  f.add("to_bytes", +[](const Posterior& p) { return Bytes{to_bytes(p)}; }, {"posterior"});
  f.add("from_bytes",
        +[](const Bytes& data, const Options& options) { return from_bytes(data.content, options); },
        {"data", "options"});
}

}  // namespace

void add_posteriors(Functions& f) {
  add_predictions(f);
  add_fantasies(f);
  add_streams(f);
  add_files(f);
  f.add("with_variance_cache", &Posterior::with_variance_cache, {"tolerance", "progress"});
  f.add("with_joint_prediction", &Posterior::with_joint_prediction);
  f.add("with_prediction_neighbours", &Posterior::with_prediction_neighbours, {"count"});
  f.add("log_marginal_likelihood", &Posterior::log_marginal_likelihood);
  f.add("log_marginal_likelihood_error", &Posterior::log_marginal_likelihood_error);
  f.add("log_marginal_likelihood_gradient", &Posterior::log_marginal_likelihood_gradient);
  f.add("log_marginal_likelihood_data_gradient", &Posterior::log_marginal_likelihood_data_gradient);
  f.add("update",
        +[](const Posterior& p, const MatrixRef& x, const MatrixRef& y, const Noise& noise) {
          return noise ? p.update(x, y, *noise) : p.update(x, y);
        },
        {"self", "x_new", "y_new", "noise_new"});
  f.add("posterior_transformed", &Posterior::transformed);
  f.add("posterior_members", &Posterior::members);
  f.add("posterior_member_weights", &Posterior::member_weights);
  f.add("posterior_model", &Posterior::model);
  f.add("posterior_parameters", &Posterior::parameters);
  f.add("posterior_x", &Posterior::x);
  f.add("posterior_y", &Posterior::y);
  f.add("posterior_summary", &Posterior::summary);
  f.add(
      "posterior_warnings", +[](const Posterior& posterior) { return posterior.summary().warnings; });
  f.add("posterior_columns", &Posterior::columns);
  f.add("posterior_with_columns", &Posterior::with_columns, {"columns"});
}

}  // namespace krig::python
