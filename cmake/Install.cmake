# Everything installed finds the rest by relative paths, so the prefix can be moved.
include(CMakePackageConfigHelpers)
set(krig_config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/krig)

install(TARGETS krig EXPORT krigTargets)
install(DIRECTORY include/krig TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC OPTIONAL)
install(DIRECTORY docs/ TYPE DOC OPTIONAL)
install(EXPORT krigTargets NAMESPACE krig:: DESTINATION ${krig_config_dir})

if(TARGET krig_cli)
  file(RELATIVE_PATH krig_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(krig_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${krig_bin_to_lib}")
  install(TARGETS krig_cli)
endif()

configure_package_config_file(cmake/krigConfig.cmake.in krigConfig.cmake INSTALL_DESTINATION ${krig_config_dir})
write_basic_package_version_file(krigConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/krigConfig.cmake ${PROJECT_BINARY_DIR}/krigConfigVersion.cmake
  DESTINATION ${krig_config_dir})

file(RELATIVE_PATH krig_pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/krig.pc.in krig.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/krig.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_PACKAGE_CONTACT "The krig maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "The krig command, and the C++ library with its headers.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libeigen3-dev (>= 3.4)")
  # The CUDA back end is optional at run time, so its libraries must not become dependencies.
  set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/DebianDepends.cmake)
  include(CPack)
endif()
