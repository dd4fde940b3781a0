#include "cli/report.hpp"

#include <fmt/format.h>

#include "cli/console.hpp"
#include "io/model_names.hpp"
#include "krig/diagnostics.hpp"
#include "krig/gp.hpp"
#include "table/text.hpp"

namespace krig::cli {
namespace {

Report value_report(const Value& value) {
  if (!value.is_given()) return nullptr;
  return value.is_list() ? Report(value.numbers()) : Report(value.numbers().front());
}

Report cg_report(const IterativeSummary& cg) {
  Report report;
  report["iterations"] = cg.iterations;
  report["preconditioner_rank"] = cg.preconditioner_rank;
  report["residual"] = cg.residual;
  report["mean_error"] = cg.mean_error;
  if (cg.log_likelihood_error) report["log_likelihood_error"] = *cg.log_likelihood_error;
  report["processes"] = cg.processes;
  report["float32_products"] = cg.float32_products;
  return report;
}

// Objects that start with a name are set out as a table, and others each on a line.
std::string aligned_rows(const Report& list, const std::string& indent) {
  std::vector<std::string> lines(list.size() + 1, indent);
  if (list.front().begin().key() != "name") {
    lines.clear();
    for (const Report& item : list) lines.push_back(indent + plain_text(item));
    return fmt::format("{}\n", fmt::join(lines, "\n"));
  }
  for (const auto& column : list.front().items()) {
    std::vector cells{column.key()};
    std::ranges::replace(cells[0], '_', ' ');
    for (const Report& item : list) cells.push_back(plain_text(item.at(column.key())));
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (std::size_t i = 0; i < cells.size(); ++i)
      lines[i] += column.key() == "name" ? fmt::format("{:<{}}", cells[i], width)
                                         : fmt::format("  {:>{}}", cells[i], width);
  }
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

// Objects, and lists of them, get a line for each member.
void append_lines(std::string& text, const Report& object, const std::string& indent) {
  std::size_t width = 0;
  for (const auto& entry : object.items()) width = std::max(width, entry.key().size());
  for (const auto& entry : object.items()) {
    const Report& value = entry.value();
    if ((indent.empty() && entry.key() == "warnings") || value.empty() || plain_text(value).empty()) continue;
    std::string key = detail::printable(entry.key());
    if (indent.empty()) std::ranges::replace(key, '_', ' ');
    if (value.is_object()) {
      text += indent + key + "\n";
      append_lines(text, value, indent + "  ");
    } else if (value.is_array() && value.front().is_object()) {
      text += indent + key + "\n" + aligned_rows(value, indent + "  ");
    } else {
      text += fmt::format("{}{:<{}}  {}\n", indent, key, width, plain_text(value));
    }
  }
}

}  // namespace

std::string plain_text(const Report& value) {
  if (value.is_string()) return detail::printable(value.get<std::string>());
  if (value.is_boolean()) return value ? "yes" : "no";
  if (value.is_number_float()) return fmt::format("{:.7g}", value.get<double>());
  if (!value.is_structured()) return value.dump();
  std::string text;
  for (const auto& entry : value.items()) {
    const std::string item = plain_text(entry.value());
    if (!item.empty())
      text += (text.empty() ? "" : ", ") + (value.is_object() ? entry.key() + " " : "") + item;
  }
  return text;
}

Report describe(const TableModel& model, std::vector<std::string> warnings) {
  const Posterior& posterior = model.posterior();
  Report report;
  // First, as an iterative posterior may only now compute it.
  const double log_marginal_likelihood = posterior.log_marginal_likelihood();
  const Summary& summary = posterior.summary();
  const Likelihood& likelihood = posterior.likelihood();
  report["rows"] = summary.rows;
  for (const Column& input : model.columns().inputs) report["inputs"].push_back(input.name);
  report["targets"] = model.columns().targets;
  report["kernel"] = posterior.kernel().to_string();
  report["likelihood"] = detail::name_of(likelihood.kind());
  report["noise"] = value_report(likelihood.noise());
  if (!model.columns().noise.empty())
    report[model.columns().noise_is_deviation ? "error_column" : "noise_column"] = model.columns().noise;
  if (!model.columns().classes.empty()) report["classes"] = model.columns().classes;
  if (likelihood.is_multiclass()) report["classes"] = model.classes();
  if (likelihood.dispersion().is_given()) report["dispersion"] = value_report(likelihood.dispersion());
  if (const std::optional<int> column = posterior.mean().exposure())
    report["exposure"] = model.columns().inputs.at(*column).name;
  const Transform& transform = posterior.model().transform();
  if (transform.kind() != Transform::Kind::none) report["transform"] = transform.name();
  if (transform.power().is_given()) {
    report["transform_power"] = value_report(transform.power());
    report["transform_scale"] = transform.scale();
  }
  if (likelihood.degrees_of_freedom().is_given())
    report["degrees_of_freedom"] = value_report(likelihood.degrees_of_freedom());
  report["mean"] = detail::name_of(posterior.mean().kind());
  if (posterior.mean().value().is_given()) report["mean_constant"] = value_report(posterior.mean().value());
  for (const TrendCoefficient& coefficient : summary.trend)
    report["trend"].push_back({{"name", coefficient.name},
                               {"value", coefficient.value},
                               {"standard_error", coefficient.standard_error}});
  report["log_marginal_likelihood"] = log_marginal_likelihood;
  report["jitter"] = summary.jitter;
  report["method"] = to_string(summary.method);
  if (posterior.model().inducing_count() > 0) report["inducing_points"] = posterior.model().inducing_count();
  if (summary.method == Method::vecchia) {
    report["approximation"] = "each row is conditioned on its nearest neighbours only";
    report["neighbours"] = summary.neighbours;
    report["prediction_neighbours"] = summary.prediction_neighbours;
  }
  report["solver"] = to_string(summary.solver);
  report["solver_reason"] = summary.solver_reason;
  if (summary.solver == Solver::cg) report["cg"] = cg_report(summary.iterative);
  report["device"] = summary.device.to_string();
  report["device_reason"] = summary.device_reason;
  report["precision"] = to_string(summary.precision);
  report["fit_rows"] = summary.fit_rows;
  report["evaluations"] = summary.evaluations;
  if (summary.hyperparameter_samples > 0) {
    report["hyperparameter_samples"] = summary.hyperparameter_samples;
    report["r_hat"] = summary.r_hat;
    report["effective_samples"] = summary.effective_samples;
  }
  report["converged"] = summary.converged;
  warnings.insert(warnings.end(), summary.warnings.begin(), summary.warnings.end());
  report["warnings"] = warnings;
  return report;
}

Report relevance_report(const TableModel& model) {
  const Vector relevance = input_relevance(model.posterior());
  Report report;
  for (Index k = 0; k < model.inputs(); ++k) report[model.columns().inputs[k].name] = relevance[k];
  return report;
}

void print_report(const Report& report, bool as_json) {
  print_warnings(report.at("warnings").get<std::vector<std::string>>());
  std::string text;
  if (as_json) {
    text = report.dump(2, ' ', false, Report::error_handler_t::replace) + "\n";
  } else {
    append_lines(text, report, "");
  }
  print(text);
}

}  // namespace krig::cli
