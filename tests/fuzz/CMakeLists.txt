# libFuzzer programs, built only on request, under the preset `fuzz`; scripts/fuzz runs them.
foreach(reader kernel model table)
  add_executable(krig_fuzz_${reader} EXCLUDE_FROM_ALL ${reader}.cpp)
  target_include_directories(krig_fuzz_${reader} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_options(krig_fuzz_${reader} PRIVATE -fsanitize=fuzzer)
endforeach()
target_link_libraries(krig_fuzz_kernel PRIVATE krig_objects)
target_link_libraries(krig_fuzz_model PRIVATE krig_objects)
target_link_libraries(krig_fuzz_table PRIVATE krig_io krig_objects)
