# Open MPI must be told to run as root and on fewer cores than ranks. Local ranks need only shared memory.
# On a busy machine, ranks that are bound to cores or that spin wait a time slice for each exchange.
set(mpi_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=^tcp,openib,ofi,uct OMPI_MCA_osc=sm)

function(krig_mpi_test name label)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${mpi_environment}" LABELS ${label} TIMEOUT 300
    RUN_SERIAL ON SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
endfunction()

add_executable(krig_mpi_tests ranks_test.cpp)
target_compile_options(krig_mpi_tests PRIVATE -O0)
target_link_libraries(krig_mpi_tests PRIVATE krig::mpi krig_test_support GTest::gmock)

set(mpirun ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})
foreach(ranks 2 3)
  krig_mpi_test(Ranks.${ranks} cpu ${mpirun} ${ranks} $<TARGET_FILE:krig_mpi_tests> --gtest_filter=-*Cuda*)
endforeach()
krig_mpi_test(Ranks.Serialized cpu ${mpirun} 2 $<TARGET_FILE:krig_mpi_tests> --gtest_filter=*Thread* --serialized)
krig_mpi_test(Ranks.MixCudaAndCpu cuda ${mpirun} 2 $<TARGET_FILE:krig_mpi_tests> --gtest_filter=*Cuda*)

if(TARGET krig_cli)
  krig_mpi_test(Ranks.Command cpu ${CMAKE_CURRENT_SOURCE_DIR}/command_test $<TARGET_FILE:krig_cli> ${mpirun})
endif()
