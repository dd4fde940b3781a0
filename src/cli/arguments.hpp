#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "io/table/table.hpp"
#include "krig/forecast.hpp"
#include "krig/options.hpp"
#include "krig/study.hpp"

namespace krig::cli {

// Ends the command with status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What was typed. docs/command-line.md explains each flag.
struct Arguments {
  std::string command;
  std::string model;
  std::string table;
  std::string output;
  bool json = false;
  Options options;

  detail::TableOptions table_options;
  bool drop_missing = false;
  std::vector<std::string> missing;

  // fit
  std::vector<std::string> targets;
  std::vector<std::string> inputs;
  std::vector<std::string> categorical;
  std::optional<std::string> kernel;
  std::string likelihood = "gaussian";
  bool names_likelihood = false;
  std::string method;
  std::string transform = "none";
  std::string exposure;
  bool fidelities = false;
  std::vector<std::string> lonlat;
  std::int64_t hyperparameter_samples = 0;
  std::int64_t batch_size = 0;
  std::string mean = "constant";
  std::string objective = "likelihood";
  std::vector<double> noise;
  std::string noise_column;
  bool noise_is_deviation = false;
  bool fix_noise = false;
  bool no_optimize = false;
  bool no_priors = false;
  bool all_rows = false;
  std::int64_t inducing = 0;
  std::int64_t neighbours = 0;
  std::int64_t prediction_neighbours = 0;  // Also for predict and score

  // predict, score and plot
  bool mean_only = false;
  bool joint = false;
  std::vector<std::string> keep;
  std::optional<double> variance_cache;
  bool leave_one_out = false;
  std::vector<std::int64_t> grid;
  std::int64_t samples = 0;
  std::int64_t folds = 0;
  bool blocks = false;
  bool residuals = false;

  // forecast
  std::int64_t horizon = 0;
  std::vector<std::string> time;
  std::vector<std::string> by;
  ForecastOptions forecast;
  bool backtest = false;

  // suggest and plot
  std::vector<std::string> bounds;
  std::vector<std::string> integers;
  std::string pending;
  std::string acquisition = "ei";
  int count = 1;
  bool minimize = false;
  std::string title;

  // next
  StudyOptions study{.digits = 4};
  std::vector<std::string> where;
  std::string candidates;

  // info
  bool check = false;
  bool sobol = false;

  std::string help;  // What to print in place of running a command

  std::string noise_flag() const { return noise_is_deviation ? "--error-column" : "--noise-column"; }
};

// Throws UsageError.
Arguments parse_arguments(int argc, char** argv);
// Throws UsageError if the flags do not go together, or a file is missing.
void check_usage(Arguments& a);

}  // namespace krig::cli
