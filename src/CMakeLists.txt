# The library's objects serve both libkrig and the tests of its internals.
krig_sources(sources core kernels backend backend/cpu operators solvers likelihoods means priors gp acquisition io)
add_library(krig_objects OBJECT ${sources})
krig_source_settings(krig_objects)
target_link_libraries(krig_objects PUBLIC
  Eigen3::Eigen Boost::headers fmt::fmt hwy::hwy nlohmann_json::nlohmann_json Threads::Threads ZLIB::ZLIB
  ${KRIG_LBFGSB_LIBRARY} ${KRIG_OPENBLAS_LIBRARY} ${CMAKE_DL_LIBS})

add_library(krig SHARED)
add_library(krig::krig ALIAS krig)
target_link_libraries(krig PRIVATE krig_objects PUBLIC Eigen3::Eigen)
target_include_directories(krig PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(krig PUBLIC cxx_std_20)
target_link_options(krig PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(krig PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/backend/cuda/CMakeLists.txt)
  add_subdirectory(backend/cuda)
endif()
