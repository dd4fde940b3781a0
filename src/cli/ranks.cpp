#include "cli/ranks.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "krig/errors.hpp"
#include "krig/info.hpp"

namespace krig::cli {
namespace {

int own_rank = 0;

// Open MPI sets the first variable, and MPICH and its relatives the second.
bool has_several_ranks() {
  if (std::getenv("KRIG_NO_MPI") != nullptr) return false;
  const char* size = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (size == nullptr) size = std::getenv("PMI_SIZE");
  return size != nullptr && std::strtol(size, nullptr, 10) > 1;
}

// It lies beside libkrig.
std::string mpi_library() {
  const std::string release = version();
  Dl_info core{};
  dladdr(reinterpret_cast<const void*>(&version), &core);
  const std::filesystem::path beside = core.dli_fname != nullptr ? core.dli_fname : "";
  return beside.parent_path() / ("libkrig_mpi.so." + release.substr(0, release.find('.')));
}

}  // namespace

std::unique_ptr<detail::Launch> join_ranks() {
  if (!has_several_ranks()) return nullptr;
  // MPI's own plug-ins need its symbols to be global.
  void* library = dlopen(mpi_library().c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) {
    throw Unsupported(std::string("several ranks were started, but the MPI library did not load (") +
                      dlerror() + "); build krig with -DKRIG_MPI=ON");
  }
  const auto entry = reinterpret_cast<detail::LaunchEntry>(dlsym(library, detail::kLaunchEntry));
  std::unique_ptr<detail::Launch> launch(entry == nullptr ? nullptr : entry(KRIG_VERSION));
  if (!launch) throw Unsupported("libkrig_mpi does not belong to krig " KRIG_VERSION "; reinstall both");
  own_rank = launch->rank();
  return launch;
}

bool is_first_rank() { return own_rank == 0; }

}  // namespace krig::cli
