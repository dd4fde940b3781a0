krig_sources(sources .)
add_library(krig_mpi SHARED ${sources})
add_library(krig::mpi ALIAS krig_mpi)
krig_source_settings(krig_mpi)
target_link_libraries(krig_mpi PUBLIC krig::krig MPI::MPI_CXX)
set_target_properties(krig_mpi PROPERTIES EXPORT_NAME mpi INSTALL_RPATH $ORIGIN
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

install(TARGETS krig_mpi EXPORT krigMpiTargets)
install(EXPORT krigMpiTargets NAMESPACE krig:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/krig)
