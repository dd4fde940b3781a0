#include <cstdint>
#include <cstdlib>

#include "io/table/csv_writer.hpp"
#include "io/table/table.hpp"
#include "krig/errors.hpp"
#include "table/dataset.hpp"

// Any bytes are refused with a one-line error, or give finite numbers that can be written again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace krig::detail;
  try {
    TableOptions options;
    if (size % 8 == 0) options.has_header = size % 16 == 0;
    const Table table = Table::parse({reinterpret_cast<const char*>(data), size}, "t", options);
    const Dataset training =
        training_data(table, {.kernel = size % 3 == 0 ? std::nullopt : std::optional(krig::categorical()),
                              .drop_missing = size % 2 == 0});
    if (!training.x.allFinite() || !training.y.allFinite()) std::abort();
    CsvWriter csv;
    for (krig::Index k = 0; k < training.x.cols(); ++k)
      csv.value(training.x(0, k), training.columns.inputs[k]);
    const Dataset again =
        matching_data(table, training.columns, training.x.cols(), 1, TableUse::update, true);
    if (again.x != training.x || again.y != training.y) std::abort();
  } catch (const krig::Error& error) {
    if (std::string_view(error.what()).find('\n') != std::string_view::npos) std::abort();
  }
  return 0;
}
