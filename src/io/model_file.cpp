#include "krig/model_file.hpp"

#include "io/files.hpp"
#include "io/model_container.hpp"
#include "io/model_format.hpp"
#include "posterior/posterior_state.hpp"

namespace krig {

std::string to_bytes(const Posterior& posterior) {
  return detail::guarded([&] { return detail::encode_model(detail::to_saved(posterior)); });
}

Posterior from_bytes(std::string_view bytes, const Options& options) {
  return detail::guarded_together(
      options, [&] { return detail::from_saved(detail::decode_model(bytes, "the model"), options); });
}

void save(const Posterior& posterior, const std::filesystem::path& path) {
  detail::write_atomically(path, to_bytes(posterior));
}

Posterior load(const std::filesystem::path& path, const Options& options) {
  return detail::guarded_together(options, [&] {
    const std::string source = '\'' + path.string() + '\'';
    const auto check = [&](std::string_view start) { detail::check_container_start(start, source); };
    const detail::SavedModel saved = detail::decode_model(detail::read_file(path, check), source);
    return detail::from_saved(saved, options);
  });
}

}  // namespace krig
