#include <cmath>

#include "cli/bounds.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/model_io.hpp"
#include "krig/acquisition.hpp"
#include "krig/errors.hpp"
#include "table/encoding.hpp"
#include "table/text.hpp"

namespace krig::cli {
namespace {

Acquisition choose_acquisition(const Arguments& arguments, const Posterior& posterior, const Box& box,
                               const Matrix& pending) {
  const Goal goal = arguments.minimize ? Goal::minimize : Goal::maximize;
  const std::uint64_t seed = arguments.options.seed;
  const std::string& name = arguments.acquisition;
  if (name == "ucb")
    return upper_confidence_bound(posterior, box, {.goal = goal, .pending = pending, .seed = seed});
  if (name == "kg")
    return knowledge_gradient(posterior, box, {.goal = goal, .pending = pending, .seed = seed});
  if (name == "thompson")
    return thompson_sampling(posterior, box, {.goal = goal, .pending = pending, .seed = seed});
  if (name == "variance") return variance_reduction(posterior, box, {.pending = pending, .seed = seed});
  return log_expected_improvement(posterior, box, {.goal = goal, .pending = pending, .seed = seed});
}

// A month alone would not say which of its days was chosen.
Column with_days(Column input) {
  if (detail::is_date(input) && detail::has_calendar_date(detail::date_pattern(input)) &&
      detail::date_pattern(input).find("%d") == std::string_view::npos) {
    input.encoding = std::string(detail::date_encoding) + "%Y-%m-%d";
  }
  return input;
}

}  // namespace

void run_suggest(const Arguments& arguments) {
  const TableModel model = load_model(arguments);
  const std::vector<std::size_t> targets = model.find_targets(arguments.targets);
  if (targets.size() != 1)
    throw UsageError("--target must name the one to optimise, of " + detail::quote(model.columns().targets));
  const auto target = static_cast<Index>(targets.front());

  std::vector<std::string> warnings = model.posterior().summary().warnings;
  const Box box = search_box(model, arguments, target, warnings);
  Matrix pending;
  if (!arguments.pending.empty()) {
    const detail::Table table = detail::Table::read(arguments.pending, arguments.table_options);
    const detail::Dataset data = match_table(model, table, detail::TableUse::predict, arguments);
    warnings.insert(warnings.end(), data.warnings.begin(), data.warnings.end());
    pending = model.points(data.x, target);
  }
  const Suggestion next = suggest(choose_acquisition(arguments, model.posterior(), box, pending),
                                  arguments.count, {.progress = arguments.options.progress});
  warnings.insert(warnings.end(), next.warnings.begin(), next.warnings.end());
  const Matrix x = next.x.leftCols(model.inputs());

  const detail::PredictionTable predictions = model.prediction_table(x, detail::PredictionParts::all);
  print_warnings(warnings);
  print_predictions(predictions, [&](detail::CsvWriter& csv, Index i) {
    for (Index k = 0; k < x.cols(); ++k) csv.value(x(i, k), with_days(model.columns().inputs[k]));
  });
}

}  // namespace krig::cli
