#include "distributed/launch.hpp"

#include <string_view>

#include "distributed/mpi_communicator.hpp"
#include "solvers/communicator.hpp"

namespace krig::mpi {
namespace {

class WorldLaunch : public detail::Launch {
 public:
  WorldLaunch() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    // Only MPI can end the other ranks after an error of its own, which is what a command wants.
    world_ = join(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  }
  // The barrier lets the first rank print its error before another's exit ends the job.
  ~WorldLaunch() override {
    MPI_Barrier(MPI_COMM_WORLD);
    world_ = {};
    MPI_Finalize();
  }

  int rank() const override { return world_.communicator->rank(); }
  void together(const std::function<void()>& work) override { world_.communicator->together(work); }
  void split(Options& options) const override {
    options.iterative.communicator = world_.communicator;
    share_machine(world_.place, options);
  }

 private:
  Membership world_;
};

}  // namespace
}  // namespace krig::mpi

extern "C" KRIG_API krig::detail::Launch* krig_mpi_launch(const char* version) {
  return std::string_view(version) == KRIG_VERSION ? new krig::mpi::WorldLaunch : nullptr;
}
