#include "krig/kernel.hpp"

#include <cstdint>
#include <cstdlib>
#include <optional>

#include "krig/errors.hpp"

// Any text is refused with a typed error, or gives a kernel whose own text parses back to itself.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::optional<krig::Kernel> kernel;
  try {
    kernel = krig::Kernel::parse({reinterpret_cast<const char*>(data), size});
  } catch (const krig::Error&) {
    return 0;
  }
  const std::string text = kernel->to_string();
  const krig::Kernel again = krig::Kernel::parse(text);
  if (again.to_string() != text || again.parameters().size() != kernel->parameters().size()) std::abort();
  return 0;
}
