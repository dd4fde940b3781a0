#include "distributed/launch.hpp"

#include <string_view>

#include "distributed/machine.hpp"
#include "solvers/communicator.hpp"

namespace krig::mpi {
namespace {

class WorldLaunch : public detail::Launch {
 public:
  WorldLaunch() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    world_ = communicator();
    place_ = place_on_machine(MPI_COMM_WORLD);
  }
  // The barrier lets the first rank print its error before another's exit ends the job.
  ~WorldLaunch() override {
    MPI_Barrier(MPI_COMM_WORLD);
    world_ = nullptr;
    MPI_Finalize();
  }

  int rank() const override { return world_->rank(); }
  void together(const std::function<void()>& work) override { world_->together(work); }
  void split(Options& options) const override {
    options.iterative.communicator = world_;
    share_machine(place_, options);
  }

 private:
  std::shared_ptr<Communicator> world_;
  MachinePlace place_;
};

}  // namespace
}  // namespace krig::mpi

extern "C" KRIG_API krig::detail::Launch* krig_mpi_launch(const char* version) {
  return std::string_view(version) == KRIG_VERSION ? new krig::mpi::WorldLaunch : nullptr;
}
