#include "cli/commands.hpp"
#include "cli/model_choice.hpp"
#include "cli/output_file.hpp"
#include "cli/report.hpp"
#include "krig/model_file.hpp"
#include "krig/model_selection.hpp"
#include "table/table_kernel.hpp"

namespace krig::cli {
namespace {

// The table's text is let go before the work starts.
detail::Dataset read_training_data(const Arguments& arguments, const std::optional<Kernel>& kernel,
                                   std::size_t& dropped) {
  const detail::Table table = detail::Table::read(arguments.table, arguments.table_options);
  detail::Dataset data = detail::training_data(table, {.targets = arguments.targets,
                                                       .inputs = arguments.inputs,
                                                       .noise = arguments.noise_column,
                                                       .categorical = arguments.categorical,
                                                       .kernel = kernel,
                                                       .drop_missing = arguments.drop_missing,
                                                       .missing = arguments.missing,
                                                       .noise_is_deviation = arguments.noise_is_deviation,
                                                       .classes = choose_class_rule(arguments),
                                                       .exposure = arguments.exposure});
  detail::check_table_targets(table, data, choose_likelihood(arguments, data).kind());
  detail::check_table_exposure(table, data, choose_mean(arguments, data));
  if (arguments.transform == "log" || arguments.transform == "box-cox")
    detail::check_positive_targets(table, data);
  dropped = table.rows() - data.rows.size();
  return data;
}

void finish(const Posterior& posterior, const detail::Dataset& data, std::size_t dropped,
            const Arguments& arguments, OutputFile& output, const Report& more = Report::object()) {
  const TableModel model = TableModel::named(posterior, data.columns);
  Report report = describe(model, data.warnings);
  if (arguments.drop_missing) report["dropped_rows"] = dropped;
  report.update(more);
  output.write([&] { return to_bytes(model.posterior()); }, [&] { print_report(report, arguments.json); });
}

Report ranking_of(const ModelSelection& selection, bool with_kernels) {
  Report report;
  report["compared_rows"] = selection.compared_rows;
  for (const ModelCandidate& candidate : selection.candidates) {
    Report& entry = report["candidates"].emplace_back();
    entry["name"] = candidate.name;
    entry["score"] = candidate.score;
    entry["log_marginal_likelihood"] = candidate.log_marginal_likelihood;
    entry["parameters"] = candidate.parameters;
    if (with_kernels) entry["kernel"] = candidate.kernel;
  }
  return report;
}

}  // namespace

void run_fit(const Arguments& arguments) {
  OutputFile output(arguments.output, arguments.table);
  const bool selects = arguments.kernel == "auto";
  const auto kernel =
      arguments.kernel && !selects ? std::optional(Kernel::parse(*arguments.kernel)) : std::nullopt;
  std::size_t dropped = 0;
  detail::Dataset data = read_training_data(arguments, kernel, dropped);
  if (!kernel && arguments.lonlat.empty())
    detail::warn_of_wide_longitudes(data.columns, data.x, data.warnings);
  const auto given =
      arguments.lonlat.empty() ? kernel : detail::lonlat_kernel(data.columns, arguments.lonlat);
  const GP gp = choose_model(
      arguments, detail::table_kernel(data.columns, given, data.warnings, arguments.fidelities), data);
  const auto [x, y] = detail::stacked_rows(data);
  const FitOptions fit_options{
      .objective = arguments.objective == "loo" ? Objective::leave_one_out : Objective::marginal_likelihood,
      .default_priors = !arguments.no_priors,
      .all_rows = arguments.all_rows,
      .hyperparameter_samples = arguments.hyperparameter_samples,
      .batch_size = arguments.batch_size > 0 ? arguments.batch_size : FitOptions().batch_size,
      .try_independent_outputs = !kernel};
  if (selects) {
    const ModelSelection selection = select_model(gp, x, y, arguments.options, fit_options);
    return finish(selection.posterior, data, dropped, arguments, output,
                  ranking_of(selection, arguments.json));
  }
  finish(arguments.no_optimize ? gp.condition(x, y, arguments.options)
                               : gp.fit(x, y, arguments.options, fit_options).posterior,
         data, dropped, arguments, output);
}

void run_update(const Arguments& arguments) {
  OutputFile output(arguments.output, arguments.table);
  const detail::Table table = detail::Table::read(arguments.table, arguments.table_options);
  output.lock();
  const TableModel model = load_model(arguments);
  const detail::Dataset data = match_table(model, table, detail::TableUse::update, arguments);
  const auto [x, y] = detail::stacked_rows(data);
  const Posterior& before = model.posterior();
  finish(data.noise.size() > 0 ? before.update(x, y, data.noise) : before.update(x, y), data,
         table.rows() - data.rows.size(), arguments, output);
}

}  // namespace krig::cli
