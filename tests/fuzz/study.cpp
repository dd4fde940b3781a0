#include "krig/study.hpp"

#include <cstdint>
#include <cstdlib>

#include "krig/errors.hpp"

// Any text is refused with a typed error, both as a study's file and as a constraint and a limit.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  const krig::Space space{{{"a", 0, 1}, {"b", 0, 1, false, 0.25}, {"c d", 1, 100, true}}};
  try {
    if (text.starts_with('{')) {
      const std::string saved = krig::Study::from_json(text).to_json();
      if (krig::Study::from_json(saved).to_json() != saved) std::abort();
    } else if (size % 2 == 0) {
      krig::Study({space.variables, {text}}, {.maximize = {"y"}}).ask();
    } else {
      krig::Study(space, {.maximize = {"y"}, .require = {text}}).ask();
    }
  } catch (const krig::Error&) {
    return 0;
  }
  return 0;
}
