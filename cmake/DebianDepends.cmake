# Run by CPack on the staged files: adds the packages that all but the CUDA back end link to.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(stage ${CPACK_TEMPORARY_DIRECTORY})
file(GLOB_RECURSE binaries ${stage}/*/krig ${stage}/*/libkrig*.so.*.*)
file(GLOB_RECURSE library ${stage}/*/libkrig.so)
cmake_path(GET library PARENT_PATH library_dir)
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "")
execute_process(COMMAND dpkg-shlibdeps --ignore-missing-info -xkrig -l${library_dir} -O ${binaries}
  WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY} OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE
  ERROR_VARIABLE problems RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "dpkg-shlibdeps, of the package dpkg-dev, failed: ${failed}\n${problems}")
endif()
string(REPLACE "shlibs:Depends=" "" found "${found}")
string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${found}")
