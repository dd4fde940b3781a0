#include "cli/model_io.hpp"

#include "cli/console.hpp"
#include "krig/gp.hpp"
#include "krig/model_file.hpp"
#include "table/text.hpp"

namespace krig::cli {

TableModel load_model(const Arguments& arguments) {
  Posterior posterior = load(arguments.model, arguments.options);
  if (arguments.prediction_neighbours > 0) {
    if (!posterior.model().vecchia())
      throw UsageError("--prediction-neighbours needs a model fitted with --neighbours");
    posterior = posterior.with_prediction_neighbours(arguments.prediction_neighbours);
  }
  if (arguments.joint) posterior = posterior.with_joint_prediction();
  if (!arguments.variance_cache) return TableModel(posterior);
  return TableModel(posterior.with_variance_cache(*arguments.variance_cache, arguments.options.progress));
}

detail::Dataset match_table(const TableModel& model, const detail::Table& table, detail::TableUse use,
                            const Arguments& arguments) {
  const bool has_noise_column = !arguments.noise_column.empty() || !model.columns().noise.empty();
  if (use == detail::TableUse::update && !has_noise_column &&
      model.posterior().likelihood().needs_row_noise()) {
    throw UsageError("the model has a noise variance for each row; name the new rows' with --noise-column");
  }
  if (!arguments.noise_column.empty() && model.targets() > 1)
    throw UsageError(arguments.noise_flag() + " needs a single target");
  return model.match(table, use,
                     {.noise = arguments.noise_column,
                      .drop_missing = arguments.drop_missing,
                      .missing = arguments.missing,
                      .noise_is_deviation = arguments.noise_is_deviation});
}

void print_predictions(const detail::PredictionTable& predictions,
                       const std::function<void(detail::CsvWriter&, Index)>& write_inputs) {
  constexpr Index rows_per_write = 1024;
  detail::CsvWriter csv;
  for (const std::string& name : predictions.header) csv.text(name);
  csv.end_row();
  for (Index i = 0; i < predictions.results.rows(); ++i) {
    write_inputs(csv, i);
    for (Index k = 0; k < predictions.results.cols(); ++k) {
      const double result = predictions.results(i, k);
      k == 0 && !predictions.labels.empty() ? csv.text(predictions.labels[static_cast<std::size_t>(result)])
                                            : csv.number(result);
    }
    csv.end_row();
    if ((i + 1) % rows_per_write == 0) print(csv.take());
  }
  print(csv.take());
}

}  // namespace krig::cli
