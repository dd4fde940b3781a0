#include <fmt/format.h>

#include "cli/bounds.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/output_file.hpp"
#include "cli/report.hpp"
#include "cli/study_plot.hpp"
#include "study/outcomes.hpp"
#include "study/study_tables.hpp"
#include "table/column_names.hpp"

namespace krig::cli {
namespace {

using detail::StudyOutcome;

// Names are what a campaign goes by, so the first row always has them.
detail::Table read_named(const std::string& path, detail::TableOptions options) {
  options.has_header = true;
  return detail::Table::read(path, options);
}

// A flag may name one column that has commas in its name, or several.
std::vector<std::string> outcome_names(const std::vector<std::string>& lists,
                                       const std::optional<detail::Table>& runs) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    const bool is_one = runs && detail::ColumnNames(runs->names(), runs->source()).find(list);
    std::ranges::copy(is_one ? std::vector{list} : split(list, ','), std::back_inserter(names));
  }
  return names;
}

// To two digits of the interval's width.
Estimate tidy(const Estimate& estimate) {
  const double width = estimate.upper - estimate.lower;
  const auto round = [&](double value) {
    const double digits = width > 0 && value != 0
                              ? std::floor(std::log10(std::abs(value))) - std::floor(std::log10(width)) + 2
                              : 6;
    return digits < 1 ? 0
                      : std::stod(fmt::format("{:.{}g}", value, static_cast<int>(std::min(digits, 15.0))));
  };
  return {round(estimate.mean), round(estimate.lower), round(estimate.upper)};
}

Report trial_report(const Study& study, const std::vector<StudyOutcome>& outcomes, const Trial& trial) {
  Report report;
  for (const Variable& variable : study.space().variables) {
    const std::string& name = variable.name;
    report["inputs"][name] =
        variable.levels.empty() ? Report(trial.values.at(name)) : Report(trial.labels.at(name));
  }
  if (trial.candidate >= 0) report["candidate"] = trial.candidate + 1;
  for (const StudyOutcome& outcome : outcomes) {
    if (!trial.outcomes.empty()) report["outcomes"][outcome.name] = trial.outcomes.at(outcome.name);
    if (trial.predicted.empty()) continue;
    const auto [mean, lower, upper] = tidy(trial.predicted.at(outcome.name));
    report["predicted"][outcome.name] = {{"mean", mean}, {"lower", lower}, {"upper", upper}};
  }
  return report;
}

// In the table's own delimiter and decimal mark.
detail::CsvWriter writer_like(const std::optional<detail::Table>& runs) {
  if (!runs) return detail::CsvWriter();
  bool has_comma = runs->options().decimal_mark == detail::DecimalMark::comma;
  for (std::size_t row = 0; row < runs->rows(); ++row) {
    for (std::size_t j = 0; j < runs->columns(); ++j)
      has_comma =
          has_comma || detail::read_number(runs->cell(row, j)).evidence() == detail::DecimalMark::comma;
  }
  return detail::CsvWriter(
      std::string_view(";\t|").find(runs->delimiter()) != std::string_view::npos ? runs->delimiter() : ',',
      has_comma);
}

// Finds columns whatever their case, unless two of the study's names differ in just that.
detail::ColumnNames places_in(const std::vector<std::string>& header, const Study& study) {
  std::vector<std::string> wanted;
  std::ranges::transform(study.space().variables, std::back_inserter(wanted), &Variable::name);
  std::ranges::transform(detail::outcomes_of(study.options()), std::back_inserter(wanted),
                         &StudyOutcome::name);
  return {header, "the output", wanted};
}

// The table's own columns come first, so that the rows can be pasted under it.
std::vector<std::string> header_for(const Study& study, const std::optional<detail::Table>& runs,
                                    const std::optional<detail::Table>& candidates) {
  std::vector<std::string> header = runs         ? runs->names()
                                    : candidates ? candidates->names()
                                                 : std::vector<std::string>();
  const auto add = [&](const std::string& name) {
    if (!places_in(header, study).find(name)) header.push_back(name);
  };
  const std::vector<StudyOutcome> outcomes = detail::outcomes_of(study.options());
  for (const Variable& variable : study.space().variables) add(variable.name);
  for (const StudyOutcome& outcome : outcomes) add(outcome.name);
  for (const StudyOutcome& outcome : outcomes) {
    for (const std::string_view suffix : detail::kEstimateSuffixes) add(outcome.name + std::string(suffix));
  }
  return header;
}

void print_experiments(const Study& study, const std::vector<Trial>& next,
                       const std::optional<detail::Table>& runs,
                       const std::optional<detail::Table>& candidates) {
  const std::vector<std::string> header = header_for(study, runs, candidates);
  const detail::ColumnNames places = places_in(header, study);
  const std::vector<StudyOutcome> outcomes = detail::outcomes_of(study.options());
  detail::CsvWriter csv = writer_like(runs);
  for (const std::string& name : header) csv.text(name);
  csv.end_row();
  for (const Trial& trial : next) {
    std::vector<std::variant<std::string, double>> cells(header.size());
    for (std::size_t j = 0; candidates && j < candidates->columns(); ++j) {
      if (const auto place = places.find(candidates->names()[j]))
        cells[*place] = candidates->text(trial.candidate, j);
    }
    for (const auto& [name, value] : trial.values) cells[places.require(name)] = value;
    for (const auto& [name, label] : trial.labels) cells[places.require(name)] = label;
    for (const StudyOutcome& outcome : outcomes) cells[places.require(outcome.name)] = "";
    for (const auto& [name, estimate] : trial.predicted) {
      const auto [mean, lower, upper] = tidy(estimate);
      for (std::size_t k = 0; const double value : {mean, lower, upper})
        cells[places.require(name + std::string(detail::kEstimateSuffixes[k++]))] = value;
    }
    for (const auto& cell : cells)
      cell.index() == 0 ? csv.text(std::get<0>(cell)) : csv.number(std::get<1>(cell));
    csv.end_row();
  }
  print(csv.take());
}

void print_standing(const Report& report) {
  const Report& counts = report["trials"];
  print_error(plain_text(counts["complete"]) + " complete, " + plain_text(counts["pending"]) + " pending, " +
              plain_text(counts["failed"]) + " failed");
  const Report& front = report["pareto_front"];
  if (front.empty() && counts["complete"] > 0) print_error("no complete row meets the limits yet");
  for (const Report& trial : front) {
    print_error((report.contains("best") ? "best so far: " : "on the Pareto front: ") +
                plain_text(trial["outcomes"]) + " at " + plain_text(trial["inputs"]));
    if (report.contains("best")) break;
  }
}

}  // namespace

void run_next(const Arguments& arguments) {
  std::optional<OutputFile> picture;
  if (!arguments.output.empty()) picture.emplace(require_svg(arguments.output), arguments.table);
  std::vector<std::string> warnings;
  std::optional<detail::Table> runs;
  std::optional<detail::Table> candidates;
  std::error_code error;
  const auto status = std::filesystem::status(arguments.table, error);
  if (arguments.table != "-" &&
      (status.type() == std::filesystem::file_type::not_found ||
       (is_regular_file(status) && std::filesystem::is_empty(arguments.table, error)))) {
    warnings.push_back(detail::quote(arguments.table) +
                       " does not exist or is empty, so the campaign starts from no data");
  } else {
    runs.emplace(read_named(arguments.table, arguments.table_options));
  }
  if (!arguments.candidates.empty())
    candidates.emplace(read_named(arguments.candidates, {.decimal_mark = arguments.table_options.decimal_mark,
                                                         .encoding = arguments.table_options.encoding}));

  StudyOptions options = arguments.study;
  options.maximize = outcome_names(options.maximize, runs);
  options.minimize = outcome_names(options.minimize, runs);
  options.seed = arguments.options.seed;
  Study study = detail::study_from_tables(
      {parse_variables(arguments.bounds), arguments.where}, options, arguments.options,
      {runs ? &*runs : nullptr, candidates ? &*candidates : nullptr, arguments.inputs, arguments.integers,
       arguments.missing, arguments.drop_missing},
      warnings);

  const std::vector<Trial> past = study.trials();
  const std::vector<Trial> front = study.pareto_front();
  const std::vector<Trial> next =
      arguments.count == 0 || study.is_exhausted() ? std::vector<Trial>() : study.ask(arguments.count);
  if (std::ssize(next) < arguments.count)
    warnings.push_back(fmt::format("the space is used up: {} untried point(s) were left", next.size()));

  const std::vector<StudyOutcome> outcomes = detail::outcomes_of(options);
  Report report{{"next", Report::array()}, {"pareto_front", Report::array()}};
  for (const Trial& trial : next) report["next"].push_back(trial_report(study, outcomes, trial));
  for (const Trial& trial : front) report["pareto_front"].push_back(trial_report(study, outcomes, trial));
  if (options.maximize.size() + options.minimize.size() == 1)
    report["best"] = front.empty() ? Report() : trial_report(study, outcomes, front.front());
  const auto count = [&](Trial::State state) { return std::ranges::count(past, state, &Trial::state); };
  report["trials"] = {{"complete", count(Trial::State::complete)},
                      {"pending", count(Trial::State::pending)},
                      {"failed", count(Trial::State::failed)}};
  if (arguments.json) report["exhausted"] = study.is_exhausted();
  report["warnings"] = warnings;
  const auto show = [&] {
    if (arguments.json) return print_report(report, true);
    print_warnings(warnings);
    print_experiments(study, next, runs, candidates);
    print_standing(report);
  };
  picture ? picture->write([&] { return detail::to_svg(study_figure(options, past, front)); }, show) : show();
}

}  // namespace krig::cli
