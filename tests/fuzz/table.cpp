#include <cstdint>
#include <cstdlib>

#include "io/table/csv_writer.hpp"
#include "io/table/dataset.hpp"
#include "krig/errors.hpp"

// Any bytes are refused with a one-line FileError, or give finite numbers that can be written again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace krig::detail;
  try {
    TableOptions options;
    if (size % 8 == 0) options.has_header = size % 16 == 0;
    const Table table = Table::parse({reinterpret_cast<const char*>(data), size}, "t", options);
    const Dataset training =
        training_data(table, {.categorical_dims = {0, 1}, .drop_missing = size % 2 == 0});
    if (!training.x.allFinite() || !training.y.allFinite()) std::abort();
    CsvWriter csv;
    for (krig::Index k = 0; k < training.x.cols(); ++k)
      csv.value(training.x(0, k), training.columns.inputs[k]);
    const Dataset again = matching_data(table, training.columns, training.x.cols(), 1, Purpose::update, true);
    if (again.x != training.x || again.y != training.y) std::abort();
  } catch (const krig::FileError& error) {
    if (std::string_view(error.what()).find('\n') != std::string_view::npos) std::abort();
  }
  return 0;
}
