#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "krig/export.hpp"
#include "krig/options.hpp"
#include "krig/posterior.hpp"

namespace krig {

/// Writes the data and the parameters (docs/model-format.md). The file is replaced atomically: after
/// any failure the old one is whole. Throws FileError.
KRIG_API void save(const Posterior& posterior, const std::filesystem::path& path);

/// Throws FileError, with the reason, for a file that is truncated, altered or of a newer format;
/// Unsupported if it needs a user's kernel or mean that is not registered; and otherwise as
/// GP::condition does.
KRIG_API Posterior load(const std::filesystem::path& path, const Options& options = {});

/// The same in memory: the bytes are those of a model file.
KRIG_API std::string to_bytes(const Posterior& posterior);
KRIG_API Posterior from_bytes(std::string_view bytes, const Options& options = {});

}  // namespace krig
