#include <cstdint>
#include <cstdlib>

#include "io/table/table.hpp"
#include "krig/errors.hpp"
#include "study/study_tables.hpp"

// Any table of runs or of candidates is refused with a typed error, or gives a study that survives saving.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace krig::detail;
  std::string saved;
  try {
    const Table table = Table::parse({reinterpret_cast<const char*>(data), size}, "t", {});
    StudyTables tables;
    (size % 4 == 0 ? tables.candidates : tables.trials) = &table;
    std::vector<std::string> warnings;
    saved = study_from_tables({}, {.maximize = {"y"}}, {}, tables, warnings).to_json();
  } catch (const krig::Error&) {
    return 0;
  }
  if (krig::Study::from_json(saved).to_json() != saved) std::abort();
  return 0;
}
