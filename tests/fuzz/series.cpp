#include <cmath>
#include <cstdint>
#include <cstdlib>

#include "io/table/table.hpp"
#include "krig/errors.hpp"
#include "table/series_table.hpp"

// Any table is refused with a typed error, or gives series whose times can be written again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace krig::detail;
  try {
    const Table table = Table::parse({reinterpret_cast<const char*>(data), size}, "t", {});
    const SeriesTable read =
        read_series(table, size % 4 == 0 ? SeriesSelection{.by = {"1"}} : SeriesSelection{}, 2);
    for (const krig::Series& series : read.series) {
      for (const double time : series.times) {
        if (std::isfinite(time) && time_cells(read, time).size() != read.time.size()) std::abort();
      }
    }
    if (size % 8 == 1 && !read.series.empty()) {
      const krig::Forecast ahead =
          krig::forecast(read.series[0].times, read.series[0].y, 3, {.unit = read.unit});
      for (const double time : ahead.times) time_cells(read, time);
    }
  } catch (const krig::Error&) {
    return 0;
  }
  return 0;
}
