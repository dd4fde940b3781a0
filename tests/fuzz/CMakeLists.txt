# libFuzzer programs, built only on request, under the preset `fuzz`; scripts/fuzz runs them.
foreach(reader kernel model table series runs study)
  add_executable(krig_fuzz_${reader} EXCLUDE_FROM_ALL ${reader}.cpp)
  target_link_libraries(krig_fuzz_${reader} PRIVATE krig_io krig_objects)
  target_link_options(krig_fuzz_${reader} PRIVATE -fsanitize=fuzzer)
endforeach()
