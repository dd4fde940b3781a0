# A user's project, for scripts/test-packaging.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(KRIG_URL)
  include(FetchContent)
  FetchContent_Declare(krig GIT_REPOSITORY ${KRIG_URL} GIT_TAG ${KRIG_TAG})
  FetchContent_MakeAvailable(krig)
else()
  find_package(krig 0.1 CONFIG REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE krig::krig)
