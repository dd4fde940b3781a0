#include <algorithm>
#include <cstdint>
#include <cstring>

#include "io/model_container.hpp"
#include "krig/errors.hpp"
#include "krig/model_file.hpp"

namespace {

// Few mutations pass the checksum, so the header and the numbers get a right frame again.
std::string reframed(std::string_view bytes) {
  bytes.remove_prefix(std::min<std::size_t>(bytes.size(), 32));
  const std::size_t last_key = std::min(bytes.find("\"y\":{"), bytes.size());
  const std::size_t end = std::min(bytes.find("}}", last_key), bytes.size());
  const std::string_view header = bytes.substr(0, end + 2);
  std::vector<double> numbers((bytes.size() - header.size()) / sizeof(double));
  if (const std::size_t size = numbers.size() * sizeof(double))
    std::memcpy(numbers.data(), bytes.data() + bytes.size() - size, size);
  return krig::detail::pack_container(2, header, {numbers});
}

}  // namespace

// Any bytes are refused with a typed error, or give a model that predicts or throws a typed error.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  for (const std::string& file : {std::string(bytes), reframed(bytes)}) {
    try {
      const krig::Posterior posterior = krig::from_bytes(file, {.device = krig::Device::cpu(), .threads = 1});
      posterior.predict(posterior.x().topRows(1));
    } catch (const krig::Error&) {
      continue;
    }
  }
  return 0;
}
