krig_test_program(krig_devices_tests .)
target_link_libraries(krig_devices_tests PRIVATE krig::krig)
# So that the plug-in finds the program's stand-ins for CUDA's allocator.
set_target_properties(krig_devices_tests PROPERTIES ENABLE_EXPORTS ON)
if(KRIG_SANITIZE)
  target_compile_definitions(krig_devices_tests PRIVATE KRIG_SANITIZED)
endif()
