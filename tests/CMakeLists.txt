find_package(GTest REQUIRED)
include(GoogleTest)

# Tests spend their time in the library, so they are built for compile speed.
function(krig_test_program name)
  krig_sources(sources ${ARGN})
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE krig_test_support GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR})
  # A test that needs a GPU has "cuda" or "Cuda" in its name.
  gtest_discover_tests(${name} TEST_FILTER "-*cuda*:*Cuda*" NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES LABELS cpu)
  gtest_discover_tests(${name} TEST_FILTER "*cuda*:*Cuda*" NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTIES LABELS cuda)
endfunction()

krig_sources(support_sources support)
add_library(krig_test_support STATIC ${support_sources})
target_include_directories(krig_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(krig_test_support PRIVATE -O1)
target_link_libraries(krig_test_support PUBLIC
  Eigen3::Eigen Boost::headers nlohmann_json::nlohmann_json GTest::gtest ${CMAKE_DL_LIBS})

# The public API, through the shared library.
krig_test_program(krig_tests kernels gp acquisition)
target_link_libraries(krig_tests PRIVATE krig::krig)

# What the shared library hides.
krig_test_program(krig_internal_tests backend solvers io)
target_include_directories(krig_internal_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(krig_internal_tests PRIVATE krig_objects)
