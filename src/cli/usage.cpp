// The rules that hold between flags.

#include "cli/arguments.hpp"

namespace krig::cli {

void check_usage(Arguments& a) {
  // A flag that takes many values also takes a file name that follows them.
  const auto take_back = [](std::vector<std::string>& values, std::string& file) {
    if (!file.empty() || values.size() < 2 || values.back().find('=') != std::string::npos) return;
    file = values.back();
    values.pop_back();
  };
  take_back(a.inputs, a.table);
  take_back(a.bounds, a.command == "next" ? a.table : a.model);

  const auto refuse = [](bool is_wrong, const std::string& message) {
    if (is_wrong) throw UsageError(message);
  };
  const bool starts_from_table = a.command == "fit" || a.command == "next" || a.command == "forecast";
  refuse(a.model.empty() && !starts_from_table && a.command != "info", "a model file is required");
  refuse(a.table.empty() && (starts_from_table || a.command == "update"), "a table is required");
  refuse(a.command == "predict" && a.table.empty() && a.grid.empty(), "a table is required, or --grid");
  refuse(!a.grid.empty() && !(a.table.empty() && a.keep.empty()), "--grid takes no table, and no --keep");
  refuse(a.command == "predict" && !a.bounds.empty() && a.grid.empty(), "--bounds needs --grid");
  refuse(a.command == "score" &&
             (a.table.empty() ? 0 : 1) + (a.leave_one_out ? 1 : 0) + (a.folds > 0 ? 1 : 0) != 1,
         "give either a table or --loo or --folds");
  refuse(a.blocks && a.folds == 0, "--blocks needs --folds");
  refuse(a.residuals && (!a.table.empty() || a.json),
         "--residuals needs --loo or --folds, and prints CSV, not JSON");
  refuse(a.command == "forecast" && a.targets.size() > 1, "forecast takes one --target");
  refuse(a.backtest && !a.output.empty(), "give --backtest or --plot, not both");
  refuse(a.kernel == "auto" && (a.no_optimize || a.fidelities),
         "--kernel auto cannot go with --no-optimize or --fidelities");
  refuse(!a.lonlat.empty() && a.kernel.value_or("auto") != "auto",
         "give a kernel of your own radius=6371 in place of --lonlat");
  refuse(a.command == "next" && a.study.maximize.empty() && a.study.minimize.empty(),
         "name an outcome with --maximize or --minimize");
  refuse(a.command == "next" && a.table_options.has_header == false, "the table of runs needs a header");
  refuse(a.sobol && a.model.empty(), "--sobol needs a model");
  refuse(a.command == "info" && !a.bounds.empty() && !a.sobol, "--bounds needs --sobol");
  refuse(a.check && !a.model.empty(), "--check takes no model");
  refuse(a.check && a.options.device == Device::cpu(),
         "--check compares a GPU with the CPU; give --device cuda:N");
  refuse(a.output == "-", "-o needs the name of a file");
  refuse(a.fix_noise && a.noise.empty() && a.noise_column.empty(), "--fix-noise needs --noise");
  const std::string noise_flag = a.noise_flag();
  refuse(!a.noise.empty() && !a.noise_column.empty(), "give --noise or " + noise_flag + ", not both");
  refuse(!a.noise_column.empty() && a.likelihood != "gaussian", noise_flag + " needs --likelihood gaussian");
  const bool is_gaussian = a.likelihood == "gaussian" || a.likelihood == "heteroskedastic";
  const bool has_counts = a.likelihood == "poisson" || a.likelihood == "negative-binomial";
  refuse(a.neighbours > 0 && !is_gaussian, "--neighbours needs --likelihood gaussian or heteroskedastic");
  refuse(a.transform != "none" && !is_gaussian, "--transform needs --likelihood gaussian or heteroskedastic");
  refuse(!a.exposure.empty() && !has_counts, "--exposure needs --likelihood poisson or negative-binomial");
  refuse(a.method == "laplace" && a.inducing > 0, "--inducing needs --method variational");
  refuse(!a.method.empty() && a.neighbours > 0, "give --neighbours or --method, not both");
  refuse(a.fidelities && a.targets.size() < 2, "--fidelities needs a --target for each, from the lowest");
  refuse(a.hyperparameter_samples > 0 && a.no_optimize,
         "give --hyperparameter-samples or --no-optimize, not both");
  refuse(a.neighbours > 0 && a.inducing > 0, "give --neighbours or --inducing, not both");
  refuse(a.command == "fit" && a.prediction_neighbours > 0 && a.neighbours == 0,
         "--prediction-neighbours needs --neighbours");
  refuse(a.joint && (a.leave_one_out || a.folds > 0), "--joint needs a table, not --loo or --folds");
  refuse(!a.noise.empty() && !is_gaussian && a.likelihood != "student-t",
         "--likelihood " + a.likelihood + " has no noise to set");
}

}  // namespace krig::cli
