#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cli/model_io.hpp"

namespace krig::cli {

using Report = nlohmann::ordered_json;

// `warnings` come before the posterior's own.
Report describe(const TableModel& model, std::vector<std::string> warnings);

// Each input's share in the changes of the mean, by name.
Report relevance_report(const TableModel& model);

// On one line, for people.
std::string plain_text(const Report& value);

// As JSON, or as aligned lines for people. Its "warnings" also go to standard error.
void print_report(const Report& report, bool as_json);

}  // namespace krig::cli
