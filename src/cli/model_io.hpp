#pragma once

// What the commands that take a model share: its file, its later tables, and its predictions as CSV.

#include <functional>
#include <string>

#include "cli/arguments.hpp"
#include "io/table/csv_writer.hpp"
#include "table/table_model.hpp"

namespace krig::cli {

using detail::TableModel;

TableModel load_model(const Arguments& arguments);

detail::Dataset match_table(const TableModel& model, const detail::Table& table, detail::TableUse use,
                            const Arguments& arguments);

// To standard output. write_inputs(csv, row) starts each row.
void print_predictions(const detail::PredictionTable& predictions,
                       const std::function<void(detail::CsvWriter&, Index)>& write_inputs);

}  // namespace krig::cli
