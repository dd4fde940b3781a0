#include "cli/arguments.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cmath>
#include <sstream>

#include "cli/bounds.hpp"
#include "cli/flags.hpp"
#include "krig/errors.hpp"
#include "krig/info.hpp"

namespace krig::cli {
namespace {

constexpr double least_tolerance = 1e-300;

void add_table_flags(Command& command, Arguments& a) {
  using detail::DateOrder;
  detail::TableOptions& table = a.table_options;
  command.heading("Reading the table");
  command.flag("--drop-missing", a.drop_missing, "Leave out rows with missing values, and count them");
  command
      .option("--missing", "CODE,...",
              "Cells that stand for a missing value, such as -9999; a model remembers them",
              [&a](const std::string& given) {
                std::ranges::copy_if(split(given, ','), std::back_inserter(a.missing),
                                     [](const std::string& code) { return !code.empty(); });
              })
      ->take_all();
  command.text("--encoding", "NAME", table.encoding,
               "The file's encoding, such as cp1251 (default: UTF-8, or a guess with a warning)");
  command.text("--sheet", "NAME", table.sheet,
               "The workbook's sheet, by name or by position from 1 (default: the first)");
  command.flag("--header", "The first row holds names, even if they are numbers",
               [&table] { table.has_header = true; });
  command.flag("--no-header", "The first row holds data", [&table] { table.has_header = false; });
  command.choice("--decimal-mark", "point|comma", "How to read 1,234 and 1.234",
                 [&table](const std::string& given) { table.decimal_mark = detail::mark_named(given); });
  command.choice("--date-order", "dmy|mdy", "How to read 01/02/2024", [&table](const std::string& given) {
    table.date_order = given == "dmy" ? DateOrder::day_first : DateOrder::month_first;
  });
}

void add_computing_flags(Command& command, Options& options) {
  using Given = const std::string&;
  command.heading("Computing");
  command.option("--device", "auto|cpu|cuda[:N]",
                 "Where to compute; cuda never falls back to the CPU (default: auto)",
                 [&](Given given) { options.device = Device::parse(given); });
  command.option("--precision", "float64|float32",
                 "The precision of the large matrices (default: the model's, or float64)",
                 [&](Given given) { options.precision = parse_precision(given); });
  command.option("--solver", "auto|cholesky|cg|kronecker|state-space",
                 "The solver for the covariance matrix (default: the model's, or auto)",
                 [&](Given given) { options.solver = parse_solver(given); });
  command.option("--threads", "N", "The most CPU threads (default: one for each core)",
                 [&](Given given) { options.threads = number_in(given, 0); });
  command.option("--seed", "N", "The seed of every random choice (default: 0)",
                 [&](Given given) { options.seed = number_in<std::uint64_t>(given, 0); });
}

void add_cg_flags(Command& command, IterativeOptions& cg) {
  using Given = const std::string&;
  command.heading("Conjugate gradients");
  command.option("--cg-tolerance", "SHARE",
                 "The largest error of a mean, over the targets' standard deviation (default: 0.001)",
                 [&](Given given) { cg.tolerance = number_in(given, least_tolerance); });
  command.option("--cg-variance-tolerance", "SHARE",
                 "The largest relative error of a variance (default: 0.01)",
                 [&](Given given) { cg.variance_tolerance = number_in(given, least_tolerance); });
  command.option("--cg-iterations", "N", "The most iterations of each solve (default: 2000)",
                 [&](Given given) { cg.max_iterations = number_in<std::int64_t>(given, 1); });
  command.option("--cg-rank", "N", "The preconditioner's rank (default: chosen from the rows and the memory)",
                 [&](Given given) { cg.preconditioner_rank = number_in<std::int64_t>(given, 0); });
  command.option("--cg-probes", "N", "How many random vectors estimate the log likelihood (default: 16)",
                 [&](Given given) { cg.probes = number_in(given, 2); });
  command.flag("--cg-allow-unconverged", cg.allow_unconverged,
               "Warn, rather than fail, if conditioning misses its tolerance");
}

void add_noise_column_flags(Command& command, Arguments& a, const std::string& otherwise) {
  CLI::Option* variances = command.text("--noise-column", "NAME", a.noise_column,
                                        "The column with each row's noise variance" + otherwise);
  command
      .option("--error-column", "NAME",
              "The column with each row's noise standard deviation, such as an error bar",
              [&a](const std::string& given) {
                a.noise_column = given;
                a.noise_is_deviation = true;
              })
      ->excludes(variances);
}

void add_prediction_neighbours(Command& command, Arguments& a, const std::string& otherwise) {
  command.option(
      "--prediction-neighbours,--prediction-neighbors", "M",
      "The nearest rows that a test point is conditioned on (default: " + otherwise + ")",
      [&a](const std::string& given) { a.prediction_neighbours = number_in<std::int64_t>(given, 1); });
}

void add_fit_flags(Command& fit, Arguments& a) {
  fit.heading("Columns, by name or by position from 1");
  fit.list("--target", "NAME", a.targets, "The column to predict (default: the last); repeat it for several");
  fit.list("--inputs", "NAME,...", a.inputs, "The input columns (default: all the others)")
      ->allow_extra_args();
  fit.list("--categorical", "NAME,...", a.categorical, "Inputs that hold categories");
  add_noise_column_flags(fit, a, "");
  fit.text("--exposure", "NAME", a.exposure,
           "For counts: the column with each row's exposure, such as time or population");
  fit.list("--lonlat", "LON,LAT", a.lonlat,
           "Inputs that are places on the Earth, in degrees; lengthscales are then in km");
  fit.heading("Model");
  fit.option("--kernel", "TEXT",
             "A kernel, such as \"rbf() + periodic()\", or auto to compare several (default: ARD Matern 5/2)",
             [&](const std::string& given) { a.kernel = given; });
  fit.choice("--likelihood",
             "gaussian|heteroskedastic|student-t|bernoulli|poisson|negative-binomial|softmax|robust-max",
             "The noise model, or one for classification or counts (default: gaussian, or softmax for a "
             "target of text)",
             [&](const std::string& given) {
               a.likelihood = given;
               a.names_likelihood = true;
             });
  fit.choice(
      "--method", "laplace|variational",
      "The approximation for a non-Gaussian likelihood (default: variational, or laplace for bernoulli)",
      [&](const std::string& given) { a.method = given; });
  fit.choice("--transform", "none|log|box-cox|auto", a.transform,
             "Model a transform of positive targets; results stay in their units");
  fit.flag("--fidelities", a.fidelities,
           "Multi-fidelity: the targets are one quantity, from the lowest fidelity to the highest");
  fit.choice("--mean", "zero|constant|linear|quadratic", a.mean, "The prior mean");
  fit.option("--noise", "VARIANCE",
             "The noise variance to start from; with several targets, one number or a list a,b,...",
             [&](const std::string& given) {
               for (const std::string& item : split(given, ','))
                 a.noise.push_back(number_in(item, -HUGE_VAL));
             });
  fit.option("--inducing", "N", "Approximate with N learned inducing points (SGPR, or SVGP if variational)",
             [&](const std::string& given) { a.inducing = number_in<std::int64_t>(given, 1); });
  fit.option("--neighbours,--neighbors", "M",
             "Approximate by conditioning each row on its M nearest (Vecchia); try 30",
             [&](const std::string& given) { a.neighbours = number_in<std::int64_t>(given, 1); });
  add_prediction_neighbours(fit, a, "twice --neighbours");
  fit.heading("Fitting");
  fit.option("--hyperparameter-samples", "N",
             "Average over N draws of the hyperparameters, for few rows; try 32",
             [&](const std::string& given) { a.hyperparameter_samples = number_in<std::int64_t>(given, 0); });
  fit.option("--batch-size", "N", "The rows in each step of SVGP (default: 1024)",
             [&](const std::string& given) { a.batch_size = number_in<std::int64_t>(given, 1); });
  fit.flag("--fix-noise", a.fix_noise, "Hold the noise at --noise");
  fit.flag("--no-optimize", a.no_optimize, "Keep the hyperparameters as given");
  fit.flag("--no-priors", a.no_priors, "Use maximum likelihood in place of the MAP estimate");
  fit.flag("--all-rows", a.all_rows, "Finish the fit on all rows, however long that takes");
  fit.choice("--objective", "likelihood|loo", a.objective,
             "Maximise the marginal or the leave-one-out likelihood");
}

void add_next_flags(Command& next, Arguments& a) {
  next.option("-q", "N", "How many experiments (default: 1); 0 only reports",
              [&](const std::string& given) { a.count = number_in(given, 0); });
  next.text("--plot", "SVG", a.output, "Also draw the progress and the Pareto front");
  next.heading("Inputs");
  next.list("--bounds", "NAME=LOW:HIGH", a.bounds,
            "Each input's range, perhaps with :STEP or :log; or its choices, NAME=A,B,...")
      ->allow_extra_args();
  next.list("--integer", "NAME,...", a.integers, "Inputs that take whole numbers");
  next.list("--where", "TEXT", a.where,
            "A linear constraint between inputs, such as 'a+b<=1'; repeat it for several");
  next.text("--candidates", "TABLE", a.candidates, "Choose only among the rows of this table");
  next.list("--inputs", "NAME,...", a.inputs,
            "Further inputs, with the range of the candidates or of the runs");
  next.option("--digits", "N", "Round suggestions to N digits of each range (default: 4); 0 keeps all",
              [&](const std::string& given) { a.study.digits = number_in(given, 0); });
  next.heading("Outcomes");
  next.list("--maximize,--maximise", "NAME,...", a.study.maximize, "The outcomes to maximise");
  next.list("--minimize,--minimise", "NAME,...", a.study.minimize, "The outcomes to minimise");
  next.list("--require", "TEXT", a.study.require,
            "A constraint on an outcome, such as 'impurity<=2'; repeat it for several");
  next.flag("--exact", a.study.exact, "The outcomes have no noise");
  next.option("--initial-trials", "N", "The size of the first, space-filling design (default: 5 to 10)",
              [&](const std::string& given) { a.study.initial_trials = number_in<std::int64_t>(given, 1); });
}

void add_forecast_flags(Command& forecast, Arguments& a) {
  using Given = const std::string&;
  forecast
      .option("--horizon", "H", "How many steps ahead",
              [&](Given given) { a.horizon = number_in<std::int64_t>(given, 1); })
      ->required();
  forecast.option("--level", "SHARE", "The probability of the prediction interval (default: 0.95)",
                  [&](Given given) { a.forecast.level = number_in(given, 0.0); });
  forecast
      .option("--period", "P,...|none",
              "The seasonal periods, in the time's units or in days for dates (default: detected)",
              [&](Given given) {
                std::vector<double>& periods =
                    a.forecast.periods ? *a.forecast.periods : a.forecast.periods.emplace();
                for (const std::string& item : given == "none" ? Words() : split(given, ','))
                  periods.push_back(number_in(item, least_tolerance));
              })
      ->take_all();
  forecast.flag("--backtest", a.backtest,
                "In place of a forecast, score earlier ones beside the seasonal naive forecast");
  forecast.text("--plot", "SVG", a.output, "Also draw the forecast, its trend and its seasons");
  forecast.heading("Columns, by name or by position from 1");
  forecast.list("--time", "NAME,...", a.time,
                "The times, or their year, month, day and hour (default: detected)");
  forecast.list("--target", "NAME", a.targets,
                "The column to forecast (default: the last that holds numbers)");
  forecast.list("--by", "NAME,...", a.by, "Columns that tell many series apart; each is forecast on its own");
}

void add_map_flags(Command& predict, Arguments& a) {
  using Given = const std::string&;
  predict.option("--samples", "N", "Add N joint draws of the latent function (conditional simulation)",
                 [&](Given given) { a.samples = number_in<std::int64_t>(given, 1); });
  predict.option("--grid", "N|NxM", "In place of TEST, a grid with so many points along each input",
                 [&](Given given) {
                   for (const std::string& item : split(given, 'x'))
                     a.grid.push_back(number_in<std::int64_t>(item, 2));
                 });
  predict
      .list("--bounds", "NAME=LOW:HIGH", a.bounds,
            "For --grid, the range of an input (default: the data's); NAME=VALUE fixes it")
      ->allow_extra_args();
}

void add_commands(CLI::App& app, Arguments& a) {
  const std::string model_help = "A file written by fit or update";
  const std::string table_help = "A CSV or other text table, .gz, .xlsx or .npy; - is standard input";
  const std::string json_help = "Print the result as JSON";
  const std::string bounds_type = "NAME=LOW:HIGH";

  Command fit(app, "fit", "Learn a model from a table", "train.csv --target strength -o model.krig");
  fit.positional("TRAIN", a.table, table_help);
  fit.text("-o,--output", "MODEL", a.output, "The model file to write")->required();
  fit.flag("--json", a.json, json_help);
  add_fit_flags(fit, a);

  Command predict(app, "predict",
                  "Print each row's mean, latent variance and 95% interval of a new observation",
                  "model.krig test.csv > predictions.csv");
  predict.positional("MODEL", a.model, model_help);
  predict.positional("TEST", a.table, table_help);
  predict.list("--keep", "NAME,...", a.keep, "Columns of TEST to copy to the output, such as identifiers");
  predict.flag("--mean-only", a.mean_only, "Leave out the variances and intervals, which cost far more");
  add_map_flags(predict, a);

  Command score(app, "score", "Measure the predictions against observed targets",
                "model.krig test.csv\n  krig score model.krig --loo");
  score.positional("MODEL", a.model, model_help);
  score.positional("TEST", a.table, table_help);
  score.flag("--loo", a.leave_one_out, "In place of TEST, use leave-one-out cross-validation");
  score.option("--folds", "K", "In place of TEST, cross-validate the training rows in K folds",
               [&](const std::string& given) { a.folds = number_in<std::int64_t>(given, 2); });
  score.flag("--blocks", a.blocks,
             "Make each fold a block of neighbouring rows, to test how gaps are filled");
  score.flag("--residuals", a.residuals,
             "With --loo or --folds, print each row's residual in place of the scores");
  score.flag("--json", a.json, json_help);

  Command update(app, "update", "Add rows to a model, keeping its hyperparameters",
                 "model.krig new.csv -o model.krig");
  update.positional("MODEL", a.model, model_help);
  update.positional("NEW", a.table, table_help);
  update.text("-o,--output", "MODEL2", a.output, "The model file to write; it may be MODEL")->required();
  add_noise_column_flags(update, a, " (default: as in fit)");
  update.flag("--json", a.json, json_help);

  Command forecast(app, "forecast", "Forecast a time series, with no model file",
                   "sales.csv --horizon 12 --plot sales.svg");
  forecast.positional("TABLE", a.table, table_help);
  forecast.flag("--json", a.json, json_help);
  add_forecast_flags(forecast, a);

  Command suggest(app, "suggest", "Print the experiments to run next (Bayesian optimisation)",
                  "model.krig --bounds temperature=20:80 minutes=5:60 -q 4");
  suggest.positional("MODEL", a.model, model_help);
  suggest
      .list("--bounds", bounds_type, a.bounds,
            "The range of each input (default: the data's); NAME=VALUE fixes it")
      ->allow_extra_args();
  suggest.list("--integer", "NAME,...", a.integers, "Inputs that take whole numbers");
  suggest.option("-q", "N", "How many experiments (default: 1)",
                 [&](const std::string& given) { a.count = number_in(given, 1); });
  suggest.flag("--minimize,--minimise", a.minimize, "Minimise the target in place of maximising it");
  suggest.choice("--acquisition", "ei|ucb|kg|thompson|variance", "The acquisition function (default: ei)",
                 [&](const std::string& given) { a.acquisition = given; });
  suggest.text("--pending", "TABLE", a.pending,
               "Experiments that are under way, such as an earlier suggestion");
  suggest.list("--target", "NAME", a.targets, "Which of several targets to optimise");

  Command next(
      app, "next", "Plan a campaign from a table of runs, with no model file",
      "runs.csv --bounds a=0:1 b=0:1 heat=40:120:5 metal=Pd,Ni --where 'a+b<=1' --maximize yield -q 4");
  next.positional(
      "TABLE", a.table,
      "The runs so far. A row with empty outcomes is pending, and one that says failed has failed");
  next.flag("--json", a.json, json_help);
  add_next_flags(next, a);

  Command plot(app, "plot", "Draw a model as SVG", "model.krig --bounds year=2000:2035 -o forecast.svg");
  plot.positional("MODEL", a.model, model_help);
  plot.text("-o,--output", "SVG", a.output, "The picture to write")->required();
  plot.list("--bounds", bounds_type, a.bounds,
            "The range of an input (default: the data's); NAME=VALUE fixes it")
      ->allow_extra_args();
  plot.list("--target", "NAME", a.targets, "Which of several targets to draw (default: all)");
  plot.text("--title", "TEXT", a.title, "The heading (default: the targets' names)");

  Command info(app, "info", "Describe a model, or this build and its devices",
               "model.krig --json\n  krig info --check");
  info.positional("MODEL", a.model, model_help);
  info.flag("--check", a.check, "Compare a GPU's results and speed with the CPU's, in a few seconds");
  info.flag("--json", a.json, json_help);
  info.flag("--sobol", a.sobol, "Add each input's Sobol sensitivity indices");
  info.list("--bounds", bounds_type, a.bounds, "For --sobol, the range of an input (default: the data's)")
      ->allow_extra_args();

  for (Command* command : {&fit, &predict, &score, &update, &suggest, &next, &forecast})
    add_table_flags(*command, a);
  for (Command* command : {&next, &forecast}) add_computing_flags(*command, a.options);
  for (Command* command : {&fit, &predict, &score, &update, &suggest, &plot, &info}) {
    add_computing_flags(*command, a.options);
    add_cg_flags(*command, a.options.iterative);
  }
  for (Command* command : {&predict, &score}) {
    command->heading("For a model fitted with --neighbours");
    command->flag("--joint", a.joint, "Predict the rows together, which is more accurate inside wide gaps");
    add_prediction_neighbours(*command, a, "the model's");
  }
  for (Command* command : {&predict, &score, &plot}) {
    command->heading("Conjugate gradients");
    command->option("--cg-variance-cache", "SHARE",
                    "For many rows: take variances from a cache with this relative error",
                    [&](const std::string& given) { a.variance_cache = number_in(given, least_tolerance); });
  }
}

}  // namespace

Arguments parse_arguments(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Gaussian-process regression and classification on the CPU and on CUDA", "krig");
  app.set_version_flag("--version", "krig " + version());
  app.require_subcommand(0, 1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  add_commands(app, arguments);
  app.footer(
      "Example:\n  krig fit train.csv -o model.krig\n  krig predict model.krig test.csv\n\n"
      "krig COMMAND --help lists a command's flags, with an example.");
  const auto command = [&] {
    return app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name();
  };
  const auto with_hint = [&](const std::string& problem) {
    return UsageError(problem + " (see krig " + command() + (command().empty() ? "" : " ") + "--help)");
  };
  try {
    app.parse(argc, argv);
    arguments.command = command();
    if (arguments.command.empty())
      throw UsageError(
          "a command is required: fit, predict, score, update, forecast, suggest, next, plot or info");
    check_usage(arguments);
    // Its summary has the log likelihood.
    arguments.options.iterative.estimate_likelihood =
        arguments.command == "fit" || arguments.command == "update";
  } catch (const CLI::Success& request) {
    std::ostringstream help;
    app.exit(request, help, help);
    arguments.help = help.str();
  } catch (const CLI::ParseError& error) {
    throw with_hint(error.what());
  } catch (const UsageError& error) {
    throw with_hint(error.what());
  }
  return arguments;
}

}  // namespace krig::cli
