set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A parent project that names no build type would otherwise get an unoptimised krig.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_CXX_FLAGS MATCHES "-O")
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-O2>")
  add_compile_definitions(NDEBUG)
endif()

if(KRIG_SANITIZE)
  add_link_options(-fsanitize=${KRIG_SANITIZE})
endif()

# Instruments the targets that follow in this folder and those below it.
function(krig_sanitize)
  if(KRIG_SANITIZE)
    set(flags -fsanitize=${KRIG_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -Og -g1)
    if(KRIG_SANITIZE_EXCEPT)
      list(APPEND flags -fno-sanitize=${KRIG_SANITIZE_EXCEPT})
    endif()
    if(KRIG_SANITIZE MATCHES address)
      list(APPEND flags -UNDEBUG)
    endif()
    add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
    # Under AddressSanitizer Eigen would otherwise allocate in a way that plain code cannot free.
    add_compile_definitions(EIGEN_MALLOC_ALREADY_ALIGNED=1 KRIG_SANITIZED)
  endif()
endfunction()

# For the library's and the command's own sources.
function(krig_source_settings target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${target} PRIVATE KRIG_VERSION="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;$<$<BOOL:${KRIG_WERROR}>:-Werror>>")
endfunction()

# Precompiles the given third-party headers.
function(krig_precompile target)
  if(KRIG_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()
endfunction()

# Sets `result` to the .cpp files of the given folders. A unity build compiles each folder as one unit.
# A name that ends in /** takes the folders below it too.
function(krig_sources result)
  set(all "")
  foreach(folder IN LISTS ARGN)
    if(folder MATCHES "^(.*)/\\*\\*$")
      set(folder ${CMAKE_MATCH_1})
      file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cpp)
    else()
      file(GLOB files CONFIGURE_DEPENDS ${folder}/*.cpp)
    endif()
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${group})
    list(APPEND all ${files})
  endforeach()
  set(${result} ${all} PARENT_SCOPE)
endfunction()

# Adds those of the given folders that have a CMakeLists.txt.
function(krig_add_subdirectories)
  foreach(folder IN LISTS ARGN)
    file(GLOB found CONFIGURE_DEPENDS ${folder}/CMakeLists.txt)
    if(found)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()
